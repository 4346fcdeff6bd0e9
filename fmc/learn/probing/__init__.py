"""Linear probes on network activations."""
