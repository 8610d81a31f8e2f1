-- Every setting on one line of JSON. Sizes count kB or B, and durations ms.
SELECT json_object_agg(name, json_strip_nulls(json_build_object(
  'default', current_setting(name),
  'values', CASE vartype WHEN 'bool' THEN '{off,on}' ELSE enumvals END,
  'number', CASE WHEN min_val IS NOT NULL THEN setting::numeric * factor END,
  'min', min_val::numeric * factor,
  'max', max_val::numeric * factor,
  'whole', vartype = 'integer',
  'suffixes', suffixes
))) AS settings
FROM pg_settings, LATERAL (SELECT
  CASE unit WHEN 'MB' THEN 1024 WHEN 's' THEN 1000 WHEN 'min' THEN 60000
    ELSE coalesce(substring(unit FROM '^\d+')::int, 1) END AS factor,
  CASE WHEN unit = 'B' THEN '{B,kB,MB,GB}' WHEN unit LIKE '%B' THEN '{kB,MB,GB}'
    WHEN unit IS NOT NULL THEN '{ms,s,min}' END::text[] AS suffixes
) AS scale;
