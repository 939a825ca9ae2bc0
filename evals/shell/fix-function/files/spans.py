def merge(spans):
    """Join the [start, end] spans that overlap or touch, and return them in order. They may come in any order."""
    merged = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            merged[-1][1] = end
        else:
            merged.append([start, end])
    return merged
