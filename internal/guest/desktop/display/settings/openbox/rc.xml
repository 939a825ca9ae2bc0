<?xml version="1.0" encoding="UTF-8"?>
<openbox_config xmlns="http://openbox.org/3.4/rc">
  <theme>
    <name>Fumehood</name>
    <titleLayout>LIMC</titleLayout>
    <keepBorder>no</keepBorder>
    <animateIconify>no</animateIconify>
    <font place="ActiveWindow"><name>sans</name><size>10</size><weight>normal</weight></font>
    <font place="InactiveWindow"><name>sans</name><size>10</size><weight>normal</weight></font>
    <font place="ActiveOnScreenDisplay"><name>sans</name><size>10</size><weight>normal</weight></font>
    <font place="InactiveOnScreenDisplay"><name>sans</name><size>10</size><weight>normal</weight></font>
  </theme>
  <desktops><number>1</number><popupTime>0</popupTime></desktops>
  <placement><policy>Smart</policy><center>yes</center></placement>
  <resize><popupShow>Never</popupShow></resize>
  <!-- A dragged window ends where it was dragged to. -->
  <resistance><strength>0</strength><screen_edge_strength>0</screen_edge_strength></resistance>
  <focus><focusNew>yes</focusNew><followMouse>no</followMouse></focus>
  <applications>
    <!-- Also while another window is being typed into. -->
    <application type="normal"><focus>yes</focus></application>
    <application type="dialog"><focus>yes</focus></application>
  </applications>

  <!-- Every other chord belongs to the programs. -->
  <keyboard>
    <!-- Typing changes the keymap often, and never the keys below. -->
    <rebindOnMappingNotify>no</rebindOnMappingNotify>
    <keybind key="A-F4"><action name="Close"/></keybind>
    <!-- Not interactive: that would wait for the release of Alt, and miss a quick one. -->
    <keybind key="A-Tab"><action name="NextWindow"><interactive>no</interactive></action></keybind>
    <keybind key="A-S-Tab"><action name="PreviousWindow"><interactive>no</interactive></action></keybind>
  </keyboard>

  <mouse>
    <screenEdgeWarpTime>0</screenEdgeWarpTime>
    <context name="Client">
      <mousebind button="Left" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
      <mousebind button="Middle" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
      <mousebind button="Right" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
    </context>
    <context name="Titlebar">
      <mousebind button="Left" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
      <mousebind button="Left" action="Drag"><action name="Move"/></mousebind>
      <mousebind button="Left" action="DoubleClick"><action name="ToggleMaximize"/></mousebind>
    </context>
    <context name="Top Bottom Left Right TLCorner TRCorner BLCorner BRCorner">
      <mousebind button="Left" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
      <mousebind button="Left" action="Drag"><action name="Resize"/></mousebind>
    </context>
    <context name="Iconify">
      <mousebind button="Left" action="Click"><action name="Iconify"/></mousebind>
    </context>
    <context name="Maximize">
      <mousebind button="Left" action="Click"><action name="Focus"/><action name="Raise"/><action name="ToggleMaximize"/></mousebind>
    </context>
    <context name="Close">
      <mousebind button="Left" action="Click"><action name="Close"/></mousebind>
    </context>
  </mouse>

  <menu><file>menu.xml</file></menu>
</openbox_config>
