"""Networks: encoders, recurrent cores, action distributions and policies."""
