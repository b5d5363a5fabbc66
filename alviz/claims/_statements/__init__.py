"""The statements of Sourati et al. (arXiv:1605.08798), in our words, a group to a file."""
