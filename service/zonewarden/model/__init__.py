"""One type for each thing that bears on placement, whichever API declares it."""
