# The base image with pandas, NumPy, matplotlib and IPython.
FROM base

USER root
RUN install-packages fonts-dejavu-core ipython3 python3-jinja2 python3-matplotlib python3-numpy python3-pandas \
	&& ln -s /usr/bin/ipython3 /usr/local/bin/ipython
USER user

# Or the first plot of each sandbox would wait for a scan of the fonts.
RUN python3 -c 'import matplotlib.font_manager'
