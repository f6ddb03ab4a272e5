"""Whether two runs can fairly be laid over each other."""

from .store import Run


def differences(one: Run, other: Run) -> list[str]:
    warnings = []
    first, second = one.summary.get("machine", {}), other.summary.get("machine", {})
    if changed := [
        key for key in ("processor", "cores", "system") if first.get(key) != second.get(key)
    ]:
        facts = "; ".join(f"{key} {first.get(key)} and {second.get(key)}" for key in changed)
        warnings.append(f"The runs come from different machines ({facts}): times do not compare.")
    old, new = first.get("versions", {}), second.get("versions", {})
    if changed := [name for name in old if name in new and old[name] != new[name]]:
        facts = "; ".join(f"{name} {old[name]} and {new[name]}" for name in changed)
        warnings.append(f"The runs used different libraries ({facts}).")
    if _fingerprints(one) != _fingerprints(other):
        warnings.append("The runs measured different frames: sizes and errors do not compare.")
    return warnings


def _fingerprints(run: Run) -> set[str]:
    return {facts["fingerprint"] for facts in run.summary.get("sources", {}).values()}
