"""How well predictions did. `kigi fit`, `evaluate` and the report all measure with these.

measures_of(scored)                  each figure, with its baseline and its interval
worded_measures(scored, lang)        the same as text, the leading one first
tables.py                            by threshold, by rank and by predicted value
Evaluation                           all of that, with weak segments and drift
"""
