# Dollars for a million tokens, by a model's name or the start of it. Without
# cache_read or cache_write, those tokens cost what input does.
#
# These are list prices of late 2025, and were not checked against the vendors'
# pages. Correct them, and add the models that you use.
version: 1
models:
  claude-haiku-4-5: {input: 1, output: 5, cache_read: 0.1, cache_write: 1.25}
  claude-sonnet-4-5: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
  claude-opus-4-5: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25}
  gemini-2.5-computer-use: {input: 1.25, output: 10}
  computer-use-preview: {input: 3, output: 12}
