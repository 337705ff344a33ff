"""Ranking rows within their groups: NDCG, and the gradients of LambdaMART."""
