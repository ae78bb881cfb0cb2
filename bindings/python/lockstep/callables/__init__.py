"""Holds a callable on tensors against a PyTorch function: `lockstep.check(..., like=...)`.

check.py     chooses where the candidate runs and who judges it, and writes the report
calls.py     one call and its backward pass, with what it overwrote
parameters.py a module's parameters, and other tensors that are no arguments
trials.py    values, and tensors with the strides of `like`
derived.py   the library's own verdict, on the spec in MLIR; export.py makes that
sampled.py   the verdict on a spec that does not export; worlds.py has its bounds
attention.py how both take scaled_dot_product_attention
hazards.py   trials that need no bounds
"""
