"""The ASGI application, `app.main:app`. It keeps no state, so it scales by workers and replicas."""

from fastapi import FastAPI

from app import version
from app.service import catalog, estimating, generating, planning, simulating

app = FastAPI(
    title="ascend-tiling",
    version=version(),
    summary="Plan, check and simulate tilings of Ascend NPU operators, with no NPU and no CANN.",
    generate_unique_id_function=lambda route: route.name,
)
app.include_router(planning.router)
app.include_router(simulating.router)
app.include_router(generating.router)
app.include_router(estimating.router)
app.include_router(catalog.router)
