# From the repository's root: docker build --file deploy/Dockerfile --tag dfutag .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE NOTICE ./
COPY worker worker
COPY models models
RUN python -m venv /opt/dfutag && /opt/dfutag/bin/pip install --no-cache-dir --constraint constraints.txt ".[confluent]"

FROM python:3.11-slim
COPY --from=build /opt/dfutag /opt/dfutag
ENV PATH=/opt/dfutag/bin:$PATH DFUTAG_HTTP_HOST=0.0.0.0
USER 10001:10001
EXPOSE 9464
HEALTHCHECK --start-period=20s CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/healthz', timeout=3)"]
ENTRYPOINT ["dfutag"]
CMD ["run"]
