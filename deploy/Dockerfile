# The runtime alone: no torch, no Java. From the repository's root:
#   docker build --file deploy/Dockerfile --tag railcast .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY stream stream
COPY training training
COPY exported_models exported_models
RUN python -m venv /opt/railcast \
    && /opt/railcast/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/railcast /opt/railcast
ENV PATH=/opt/railcast/bin:$PATH
RUN useradd --uid 10001 --create-home railcast
USER 10001
WORKDIR /home/railcast
EXPOSE 9464
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["railcast"]
CMD ["serve"]
