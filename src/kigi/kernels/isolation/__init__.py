"""The grower of isolation trees."""
