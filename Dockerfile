FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /source
COPY scripts/install-tools scripts/
RUN TOOLS_DIR=/opt/tools scripts/install-tools kustomize helm
COPY pyproject.toml constraints.txt README.md ./
COPY service service
COPY workers workers
COPY migrations migrations
RUN python -m venv /opt/zonewarden && /opt/zonewarden/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home zonewarden \
    && install --directory --owner zonewarden --group zonewarden /data
COPY --from=build /opt/tools/bin /usr/local/bin
COPY --from=build /opt/zonewarden /opt/zonewarden
ENV PATH=/opt/zonewarden/bin:$PATH ZONEWARDEN_DATA_DIR=/data
USER 10001
WORKDIR /home/zonewarden
EXPOSE 8080
CMD ["zonewarden", "--help"]
