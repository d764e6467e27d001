# From the repository's root: docker build -f deploy/Dockerfile -t crewline .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/crewline \
    && /opt/crewline/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python:3.13-slim
# Teammates' commands see this image's /usr. Add the programs that they need here.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap slirp4netns git openssh-client curl jq \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/crewline crewline
COPY --from=build /opt/crewline /opt/crewline
ENV PATH=/opt/crewline/bin:$PATH CREWLINE_CONFIG=/etc/crewline/crewline.toml
USER 10001
WORKDIR /var/lib/crewline
VOLUME /var/lib/crewline
EXPOSE 8470
ENTRYPOINT ["crewline"]
CMD ["run"]
