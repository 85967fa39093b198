<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-clscope">
    <comment>clscope trace</comment>
    <icon name="clscope"/>
    <glob pattern="*.clscope"/>
    <magic>
      <match type="string" offset="0" value="\x89clscope\r\n"/>
    </magic>
  </mime-type>
</mime-info>
