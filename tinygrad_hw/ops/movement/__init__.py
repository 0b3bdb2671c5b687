"""Moving elements without computing on them: shapes, joins, indices, gathers and scatters."""
