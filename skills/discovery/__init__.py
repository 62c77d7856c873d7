"""Skills learned without reward, and policies that use them."""
