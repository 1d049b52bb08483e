# craft-serve, at the versions in uv.lock. docs/serving.md says how to run it.
#   CPU:   docker build -t craft-serve .
#   CUDA:  docker build -t craft-serve --build-arg EXTRAS="--extra cuda" .
# NVIDIA's libraries come as Python packages, so both use the same base image.

FROM python:3.14-slim-bookworm AS build
ARG EXTRAS=""
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/craft UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The dependencies first, so that a change to the code does not fetch them again.
COPY pyproject.toml uv.lock ./
# hadolint ignore=SC2086
RUN uv sync --frozen --no-default-groups --extra serve $EXTRAS --no-install-project
COPY . .
# hadolint ignore=SC2086
RUN uv sync --frozen --no-default-groups --extra serve $EXTRAS --no-editable

FROM python:3.14-slim-bookworm
RUN useradd --no-log-init --create-home --uid 10001 craft
COPY --from=build /opt/craft /opt/craft
ENV PATH="/opt/craft/bin:$PATH"
# A number, so that Kubernetes' runAsNonRoot can check it.
USER 10001
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["craft-serve", "--host", "0.0.0.0"]
