"""The Triton support. `contract` and `support` can be imported without Triton."""
