"""The ASGI application, `app.main:app`. It keeps no state, so it scales by workers and replicas."""

from app import version
from app.service import catalog, estimating, generating, monitoring, page, planning, simulating
from app.service.lifecycle import Service, lifespan

app = Service(
    title="ascend-tiling",
    version=version(),
    summary="Plan, check and simulate tilings of Ascend NPU operators, with no NPU and no CANN.",
    generate_unique_id_function=lambda route: route.name,
    lifespan=lifespan,
)
app.include_router(planning.router)
app.include_router(simulating.router)
app.include_router(generating.router)
app.include_router(estimating.router)
app.include_router(catalog.router)
app.include_router(monitoring.router)
app.include_router(page.router)
