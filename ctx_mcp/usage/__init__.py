"""Token and dollar totals, and the causes of cost."""
