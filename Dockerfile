FROM node:22.22.0-bookworm AS build
WORKDIR /src
COPY . .
RUN npx -y deno@2.9.6 task compile:node

# The cc image has the C and C++ libraries that the executable links, all but libatomic.
FROM gcr.io/distroless/cc-debian12:nonroot@sha256:9dac0a79194e45a7da0158a9c6da57b217585af0786db3845d1f0ec1a0dd182f
COPY --from=build /usr/lib/*-linux-gnu/libatomic.so.1 /usr/lib/
COPY --from=build /src/dist/ork-node /usr/local/bin/ork
COPY --from=build /src/LICENSE /src/dist/THIRD-PARTY-LICENSES /usr/share/doc/orkestra/
USER 65532:65532
EXPOSE 8080 8443
ENTRYPOINT ["/usr/local/bin/ork"]
CMD ["--help"]
