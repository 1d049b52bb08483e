"""Results as files.

The formats are `rows`, `labels`, `gallery`, `drawing` and `pictures`. `runs` is craft-detect: it lists the `tasks`,
asks `resuming` which are left, and writes `pages` and `progress` to the `outputs`, wherever the `guard` allows.
"""
