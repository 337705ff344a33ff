"""The exact grower of CART trees and forests, which tries every threshold.

`presort` sorts each column once. `grow` is the loop over nodes: it has `scan` find each column's
best cut, with the gains from `gains`, and then divides the node. `scheduler` shares that out
between threads. `kigi.textbook.cart` is the same algorithm without the tricks.
"""
