FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ascend_tiling_command.py ./
COPY app app
COPY platform_profiles platform_profiles
COPY tiling tiling
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir .

FROM python:3.13-slim
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 ASCEND_TILING_LISTEN_HOST=0.0.0.0 ASCEND_TILING_LISTEN_PORT=8000
USER 10001:10001
EXPOSE 8000
# http.client ignores the proxy variables that Docker may pass in; urllib would follow them.
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['ASCEND_TILING_LISTEN_PORT']), timeout=3); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["ascend-tiling"]
CMD ["serve"]
