<?xml version="1.0" encoding="UTF-8"?>
<!-- Empty, so that openbox does not load the image's own. -->
<openbox_menu xmlns="http://openbox.org/3.4/menu"/>
