FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/leveret
ENV PATH=/opt/leveret/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements.txt .
# PyPI's torch would bring gigabytes of CUDA.
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu "$(grep '^torch==' requirements.txt)+cpu" \
    && pip install --requirement requirements.txt
COPY . .
RUN pip install --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 10001 leveret && install -d -o leveret -m 700 /data
COPY --from=build /opt/leveret /opt/leveret
ENV PATH=/opt/leveret/bin:$PATH PYTHONUNBUFFERED=1 LEVERET_HOME=/data HF_HOME=/data/cache/huggingface
USER leveret
WORKDIR /home/leveret
VOLUME /data
EXPOSE 8000
CMD ["leveret", "serve", "--host", "0.0.0.0"]
