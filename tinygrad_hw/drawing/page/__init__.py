"""Stage 6: the layout that suits a page, and its files.

`fitting` chooses among a straight sheet, `bending` into a U, and `wrapping` into `lanes` with `gutters`, in
`frames`. `scene` adds the title, footer and theme, and `svg` and `painting` write that out.
"""
