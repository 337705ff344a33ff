"""The exact grower of CART trees and forests, which tries every threshold.

`presort` sorts each column once. `grow` is the loop over nodes: it has `scan` find each column's
best cut, with the gains from `gains`, and then divides the node. `scheduler` shares that out
between threads. `kigi.textbook.cart` is the same algorithm without the tricks.

What only some fits need is `deferred`, and so compiled only for them. A new criterion is a deferred
sweep in `gains`, a branch in `scan._sweep`, and a branch in `gains.summarise`.
"""
