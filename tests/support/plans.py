"""What tests ask of plans."""

import strew


def are_partners(first, second):
    """Return whether these are the two plans of one `plan_edges`, in either order."""
    if not all(isinstance(plan, strew.Plan) for plan in (first, second)):
        return False
    pairs = ((first._targets(), second), (second._targets(), first))
    return any(own is not None and own._address == other._address for own, other in pairs)
