"""From a file to columns of numbers and categories.

`records` splits the lines, `layout` finds the separator and the `header`, and `table` gathers each `column`.
`kinds` decides whether that holds numbers or `categories`. What one cell means is in `cells`.
"""
