"""Speed ratios, measured side by side: python -m benchmarks [name ...]"""
