# The base image with what --desktop needs, and Chromium.
FROM base

USER root
RUN install-packages tigervnc-standalone-server openbox chromium xterm dbus-daemon at-spi2-core \
	fontconfig fonts-dejavu-core fonts-noto-cjk fonts-noto-color-emoji \
	&& fc-cache --system-only --force
USER user
