FROM python:3.11-slim AS build
RUN python -m venv /opt/clinlogit
COPY . /source
RUN /opt/clinlogit/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home clinlogit && install -d -o clinlogit -m 700 /data
COPY --from=build /opt/clinlogit /opt/clinlogit
ENV PATH=/opt/clinlogit/bin:$PATH CLINLOGIT_DATA_DIR=/data CLINLOGIT_ADDRESS_FILE=/dev/shm/clinlogit-address
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s CMD ["clinlogit", "health"]
ENTRYPOINT ["clinlogit"]
CMD ["serve", "--host", "0.0.0.0"]
