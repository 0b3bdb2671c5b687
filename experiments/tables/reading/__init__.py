"""From a file to columns of numbers, dates and categories.

`records` splits the lines of text, or `workbook` gives those of a sheet. `layout` finds the separator and the
`header`, and `table` gathers each `column`. `kinds` decides whether that holds numbers, `dates` or
`categories`. What one cell means is in `cells`, `timestamps` and `gaps`.
"""
