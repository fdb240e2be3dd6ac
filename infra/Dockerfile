# One image for every role. From the repository's root: docker build -f infra/Dockerfile -t treemem:local .

# constraints.txt is pinned on this version.
FROM python:3.11-slim AS build
# "server,torch" adds what models that run on sentence-transformers need.
ARG EXTRAS=server
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/treemem \
    && /opt/treemem/bin/pip install --disable-pip-version-check -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home treemem \
    && install -d -o treemem -g treemem -m 700 /data/archive /data/keys /data/models
COPY --from=build /opt/treemem /opt/treemem
# Models are downloaded and converted under HF_HOME, on first use.
ENV PATH=/opt/treemem/bin:$PATH HF_HOME=/data/models
USER 10001:10001
WORKDIR /home/treemem
EXPOSE 8420
ENTRYPOINT ["treemem"]
CMD ["api", "--host", "0.0.0.0"]
