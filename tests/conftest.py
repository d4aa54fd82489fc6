import os

from hypothesis import HealthCheck, settings

# Seeded and quick by default; HYPOTHESIS_PROFILE=deep searches longer, with fresh seeds.
common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, **common)
settings.register_profile("deep", max_examples=5000, derandomize=False, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
