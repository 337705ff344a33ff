"""The steps of a round with vector leaves, on either side of the growing of its tree.

Scores and derivatives are outputs × rows, and a tree's values are outputs × nodes. `leaves` holds
each row's node, as the float that the grower leaves in place of a score.
"""
