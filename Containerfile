# The same image as scripts/image makes from a local build.
FROM debian:12-slim AS build
COPY scripts/setup scripts/packages.txt /src/scripts/
COPY scripts/no-services /src/scripts/no-services
RUN /src/scripts/setup build image
COPY . /src
WORKDIR /src
RUN cmake -B build -G Ninja -DVMFIT_TESTS=OFF && ninja -C build vmfit && scripts/image --files-to /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/bin/vmfit"]
