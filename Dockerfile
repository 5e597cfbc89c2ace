FROM python:3.11-slim AS build
RUN python -m venv /opt/clinlogit
COPY . /source
RUN /opt/clinlogit/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home clinlogit && install -d -o clinlogit -m 700 /data
COPY --from=build /opt/clinlogit /opt/clinlogit
ENV PATH=/opt/clinlogit/bin:$PATH CLINLOGIT_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); c.getresponse()"]
ENTRYPOINT ["clinlogit"]
CMD ["serve", "--host", "0.0.0.0"]
