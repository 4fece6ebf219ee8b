"""Turns programs into functions of the dialect.

`builder`, `elementwise`, `movement` and `reductions` serve every front end and hold no promotion rules.
`numpy` traces NumPy code on top of them.
"""
