"""The ASGI application, `app.main:app`. It keeps no state, so it scales by workers and replicas."""

from fastapi_offline import FastAPIOffline

from app import version
from app.service import catalog, estimating, generating, lanes, monitoring, page, planning, simulating

# An ordinary FastAPI application, whose /docs loads its scripts from this service and not from a CDN.
app = FastAPIOffline(
    title="ascend-tiling",
    version=version(),
    summary="Plan, check and simulate tilings of Ascend NPU operators, with no NPU and no CANN.",
    generate_unique_id_function=lambda route: route.name,
    lifespan=lanes.lifespan,
)
app.add_middleware(monitoring.Monitor)
app.add_exception_handler(Exception, monitoring.server_error)
_documentation = len(app.routes)
app.include_router(planning.router)
app.include_router(simulating.router)
app.include_router(generating.router)
app.include_router(estimating.router)
app.include_router(catalog.router)
app.include_router(monitoring.router)
app.include_router(page.router)
# Routes are tried in order, so those of the documentation go last.
app.router.routes[:] = app.routes[_documentation:] + app.routes[:_documentation]
