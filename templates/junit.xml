<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="collplan" tests="{{ tests }}" failures="{{ failures }}" errors="0">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.tests | length }}" failures="{{ suite.failures }}" errors="0" skipped="{{ suite.skipped }}">
  {%- for test in suite.tests %}
    <testcase classname="{{ suite.name }}" name="{{ test.name }}">
    {%- if test.failures %}
      <failure message="{{ test.failures[0] }}">{{ test.failures | join(sep=newline) }}</failure>
    {%- elif test.skipped %}
      <skipped message="{{ test.skipped }}"/>
    {%- endif %}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
