"""Read seeds as people write them."""
