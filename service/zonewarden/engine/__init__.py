"""A tree and a policy to findings, unknowns, placements and coverage."""
