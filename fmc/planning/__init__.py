"""Planning of whole episodes (`plan`) and of single decisions (`Planner`)."""
