"""The stages of `pipeline` that read inputs and write outputs. `deliveries` has the plan."""
