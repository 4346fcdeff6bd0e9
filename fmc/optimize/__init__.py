"""Black-box minimization: `minimize`, and `Optimizer` for ask and tell."""
