FROM python:3.11-slim
COPY . /opt/a3c
RUN bash /opt/a3c/scripts/setup
ENV PATH=/opt/a3c/.venv/bin:$PATH
WORKDIR /data
CMD ["python", "-m", "a3c"]
