"""Numbers as people read them."""


def figure(value: float) -> str:
    """Four significant digits, but a large score in full and with no exponent."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 12):.4g}"
