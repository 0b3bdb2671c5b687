"""From a file to columns of numbers, dates and categories.

The lines of `text` become `records` once their `quoting` is standard, and so do the rows of a `workbook`.
`layout` finds the separator and the `header`, and `rows` picks the rows. A `parquet` file has its columns
already. `table` gathers each `column`, and `kinds` decides whether that holds numbers, `dates` or
`categories`. What a cell means is in `cells`, `timestamps` and `gaps`, and is worked out once for each
`distinct` cell.
"""
