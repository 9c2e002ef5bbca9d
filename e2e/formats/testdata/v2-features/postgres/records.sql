SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.leadcron_entries (
    role text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
)
WITH (fillfactor='50');


CREATE TABLE public.leadcron_history (
    role text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);

ALTER TABLE ONLY public.leadcron_history REPLICA IDENTITY FULL;


CREATE TABLE public.leadcron_records (
    role text NOT NULL,
    record text NOT NULL,
    version text NOT NULL,
    value text NOT NULL
);


CREATE TABLE public.leadcron_requests (
    role text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    value text NOT NULL
);


ALTER TABLE public.leadcron_requests ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.leadcron_requests_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


INSERT INTO public.leadcron_entries VALUES ('world', 'idle-28', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-90', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-40', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-04', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-44', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-29', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-58', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-47', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-07', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-69', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-56', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-12', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-52', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-91', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-35', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-80', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-98', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-83', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-15', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-33', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-61', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-84', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-39', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-73', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-95', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-81', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-38', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-89', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-67', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-09', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-30', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-93', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-78', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-41', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-08', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-79', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'paused', '{"schedule":"TZ=Europe/Berlin 0 6 * * MON-FRI","mark":"2026-12-30T00:25:07.488Z","next":"2026-12-30T05:00:00Z","paused":true}');
INSERT INTO public.leadcron_entries VALUES ('world', 'held', '{"schedule":"@daily","mark":"2026-12-30T00:25:07.488Z","next":"2026-12-31T00:00:00Z","paused":true,"pause":{"until":"2100-01-01T00:00:00Z","reason":"the supplier''s outage"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'manual', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z","lastSuccess":"2026-12-30T00:25:09.752813318Z","last":{"tick":"2026-12-30T00:25:09.742Z","id":"manual@2026-12-30T00:25:09.742Z~J5RWBFNF6ET4","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:09.750136631Z","durationNanos":2676687,"attempt":1}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'source', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z","keys":[{"key":"72a90ea3da8b5dd01bde2f27","request":"FH3GPHJBMY5N","at":"2026-12-30T00:25:09.938Z"},{"key":"4aadb06557d743d59b662e18","request":"UQSIUMAQCDMK","at":"2026-12-30T00:25:09.982Z"}],"lastSuccess":"2026-12-30T00:25:09.993065371Z","last":{"tick":"2026-12-30T00:25:09.982Z","id":"source@2026-12-30T00:25:09.982Z~UQSIUMAQCDMK","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:09.985383494Z","durationNanos":7681877,"attempt":1,"printed":true}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-97', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-13', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-74', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-16', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-82', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-77', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-01', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-65', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-94', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'off', '{"schedule":"@daily","mark":"2026-12-30T00:25:07.488Z","next":"2026-12-31T00:00:00Z","disabled":true}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-25', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-48', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-71', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-92', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-50', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-62', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-60', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-64', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-88', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-21', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-26', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-27', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-68', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-55', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-43', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-70', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-34', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-02', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-32', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-46', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-10', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-49', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-18', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'slow', '{"schedule":"@fixed-rate 1h","mark":"2026-12-30T00:25:07.509Z","next":"2026-12-30T01:25:07.509Z","counts":{"timed-out":1},"last":{"tick":"2026-12-30T00:25:07.509Z","outcome":"timed-out","identity":"first","term":1,"started":"2026-12-30T00:25:07.538680951Z","durationNanos":107017425,"attempt":1,"error":"signal: terminated (the job''s timeout has passed: context deadline exceeded)"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'queued', '{"schedule":"@fixed-rate 1s","mark":"2026-12-30T00:25:07.509Z","next":"2026-12-30T00:25:08.509Z","queued":"2026-12-30T00:25:11.509Z","running":[{"tick":"2026-12-30T00:25:07.509Z","term":2,"started":"2026-12-30T00:25:09.700811023Z","firstStarted":"2026-12-30T00:25:07.509847085Z","restarts":1}]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'steps', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z","running":[{"tick":"2026-12-30T00:25:09.919Z","request":"SQXHPPJOI5VR","term":2,"started":"2026-12-30T00:25:09.926620489Z","checkpoint":"aGFsZndheQo=","checkpointed":"2026-12-30T00:25:09.957306788Z"}]}');
INSERT INTO public.leadcron_entries VALUES ('world', '', '{"identity":"writer","finished":[{"job":"manual","tick":"2026-12-30T00:25:09.742Z","id":"manual@2026-12-30T00:25:09.742Z~J5RWBFNF6ET4","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:09.750136631Z","durationNanos":2676687,"attempt":1},{"job":"source","tick":"2026-12-30T00:25:09.938Z","id":"source@2026-12-30T00:25:09.938Z~FH3GPHJBMY5N","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:09.944434439Z","durationNanos":5789465,"attempt":1,"printed":true},{"job":"source","tick":"2026-12-30T00:25:09.982Z","id":"source@2026-12-30T00:25:09.982Z~UQSIUMAQCDMK","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:09.985383494Z","durationNanos":7681877,"attempt":1,"printed":true}],"tasks":["report"]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-36', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-03', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-59', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-86', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-37', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-85', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-63', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-19', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-45', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-14', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-76', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-51', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-72', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-57', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-22', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-99', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-00', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-66', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-05', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-06', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-53', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-23', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-42', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-24', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-96', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-54', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-31', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-17', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-11', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-20', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-75', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-87', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'failing', '{"schedule":"@fixed-delay 1h","mark":"2026-12-30T00:25:07.648Z","next":"2026-12-30T01:25:07.648Z","counts":{"failed":1},"last":{"tick":"2026-12-30T00:25:07.509Z","outcome":"failed","identity":"first","term":1,"started":"2026-12-30T00:25:07.528527357Z","durationNanos":119934451,"attempt":2,"error":"exit status 3: it''s kaput: ü","printed":true}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'often', '{"schedule":"@fixed-rate 1s","mark":"2026-12-30T00:25:11.509Z","next":"2026-12-30T00:25:12.509Z","jitterNanos":100000000,"counts":{"succeeded":5},"lastSuccess":"2026-12-30T00:25:11.529842877Z","last":{"tick":"2026-12-30T00:25:11.509Z","outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:11.527911537Z","durationNanos":1931340,"attempt":1}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'retired', '{"schedule":"@weekly","mark":"2026-12-30T00:25:07.488Z","next":"2027-01-03T00:00:00Z","unknownSince":"2026-12-30T00:25:09Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'yearly', '{"schedule":"0 0 1 JAN *","mark":"2026-12-30T00:25:07.488Z","next":"2027-01-01T00:00:00Z","backfill":{"request":"MU2UPLRIUA2W","schedule":"0 0 1 JAN *","first":"2020-01-01T00:00:00Z","last":"2024-01-01T00:00:00Z","next":"2021-01-01T00:00:00Z","total":5,"changed":"2026-12-30T00:25:09.915Z"},"running":[{"tick":"2020-01-01T00:00:00Z","request":"MU2UPLRIUA2W","asked":"2026-12-30T00:25:09.915918718Z","term":2,"started":"2026-12-30T00:25:09.915918718Z"}]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'follower', '{"schedule":"-","mark":"2026-12-30T00:25:07.488Z","after":"source","followUps":[{"tick":"2026-12-30T00:25:09.982Z","request":"UQSIUMAQCDMK","at":"2026-12-30T00:25:09.993194399Z"}],"running":[{"tick":"2026-12-30T00:25:09.938Z","request":"FH3GPHJBMY5N","asked":"2026-12-30T00:25:09.950390322Z","followsUp":true,"term":2,"started":"2026-12-30T00:25:09.953766197Z"}]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'one-off', '{"schedule":"@at 2100-01-01T00:00:00Z","mark":"2026-12-30T00:25:09.896Z","next":"2100-01-01T00:00:00Z","stored":{"spec":{"task":"report","schedule":"@at 2100-01-01T00:00:00Z","payload":"{\"customer\": \"Müller \u0026 Söhne\"}"},"put":"2026-12-30T00:25:09.897Z"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'endless', '{"schedule":"@fixed-rate 1s","mark":"2026-12-30T00:25:11.509Z","next":"2026-12-30T00:25:12.509Z","counts":{"interrupted":1,"skipped":3},"skips":{"overlap":3},"running":[{"tick":"2026-12-30T00:25:09.509Z","term":2,"started":"2026-12-30T00:25:09.700811023Z"}],"last":{"tick":"2026-12-30T00:25:07.509Z","outcome":"interrupted","identity":"first","term":1,"started":"2026-12-30T00:25:07.526938066Z","durationNanos":2037285984,"attempt":1,"error":"signal: terminated (context canceled: the replica is shutting down, and the shutdown grace is over)"}}');


INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:07.551179+00', 'often', 'succeeded', '{"tick":"2026-12-30T00:25:07.509Z","identity":"first","term":1,"started":"2026-12-30T00:25:07.551179853Z","durationNanos":7716449,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:07.53868+00', 'slow', 'timed-out', '{"tick":"2026-12-30T00:25:07.509Z","identity":"first","term":1,"started":"2026-12-30T00:25:07.538680951Z","durationNanos":107017425,"attempt":1,"error":"signal: terminated (the job''s timeout has passed: context deadline exceeded)"}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:07.528527+00', 'failing', 'failed', '{"tick":"2026-12-30T00:25:07.509Z","identity":"first","term":1,"started":"2026-12-30T00:25:07.528527357Z","durationNanos":119934451,"attempt":2,"error":"exit status 3: it''s kaput: ü","printed":true,"output":"it''s kaput: ü\n[leadcron] attempt 2\nit''s kaput: ü\n"}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:08.527252+00', 'often', 'succeeded', '{"tick":"2026-12-30T00:25:08.509Z","identity":"first","term":1,"started":"2026-12-30T00:25:08.527252404Z","durationNanos":11611808,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:08.509+00', 'endless', 'skipped', '{"tick":"2026-12-30T00:25:08.509Z","identity":"first","term":1,"reason":"overlap","count":1,"lastTick":"2026-12-30T00:25:08.509Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:07.526938+00', 'endless', 'interrupted', '{"tick":"2026-12-30T00:25:07.509Z","identity":"first","term":1,"started":"2026-12-30T00:25:07.526938066Z","durationNanos":2037285984,"attempt":1,"error":"signal: terminated (context canceled: the replica is shutting down, and the shutdown grace is over)"}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:07.53032+00', 'queued', 'interrupted', '{"tick":"2026-12-30T00:25:07.509Z","identity":"first","term":1,"started":"2026-12-30T00:25:07.530320551Z","durationNanos":2037346504,"attempt":1,"error":"signal: terminated (context canceled: the replica is shutting down, and the shutdown grace is over)","rerun":true}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:09.709025+00', 'often', 'succeeded', '{"tick":"2026-12-30T00:25:09.509Z","identity":"writer","term":2,"started":"2026-12-30T00:25:09.709025605Z","durationNanos":12573297,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:09.750136+00', 'manual', 'succeeded', '{"tick":"2026-12-30T00:25:09.742Z","id":"manual@2026-12-30T00:25:09.742Z~J5RWBFNF6ET4","triggered":true,"identity":"writer","term":2,"started":"2026-12-30T00:25:09.750136631Z","durationNanos":2676687,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:09.944434+00', 'source', 'succeeded', '{"tick":"2026-12-30T00:25:09.938Z","id":"source@2026-12-30T00:25:09.938Z~FH3GPHJBMY5N","triggered":true,"identity":"writer","term":2,"started":"2026-12-30T00:25:09.944434439Z","durationNanos":5789465,"attempt":1,"printed":true}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:09.985383+00', 'source', 'succeeded', '{"tick":"2026-12-30T00:25:09.982Z","id":"source@2026-12-30T00:25:09.982Z~UQSIUMAQCDMK","triggered":true,"identity":"writer","term":2,"started":"2026-12-30T00:25:09.985383494Z","durationNanos":7681877,"attempt":1,"printed":true}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:10.596316+00', 'often', 'succeeded', '{"tick":"2026-12-30T00:25:10.509Z","identity":"writer","term":2,"started":"2026-12-30T00:25:10.596316023Z","durationNanos":1801382,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:10.509+00', 'endless', 'skipped', '{"tick":"2026-12-30T00:25:10.509Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2026-12-30T00:25:10.509Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:11.527911+00', 'often', 'succeeded', '{"tick":"2026-12-30T00:25:11.509Z","identity":"writer","term":2,"started":"2026-12-30T00:25:11.527911537Z","durationNanos":1931340,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2026-12-30 00:25:11.509+00', 'endless', 'skipped', '{"tick":"2026-12-30T00:25:11.509Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2026-12-30T00:25:11.509Z"}');


INSERT INTO public.leadcron_records VALUES ('world', 'lock', '3S4OXDF5KHUV7VU7KKXEWBAEZQ', '{"holder":"writer","incarnation":"KMISB7Z5V5XKTV2T","term":2,"sequence":5,"leaseNanos":4000000000,"acquired":"2026-12-30T00:25:09.693419142Z","renewed":"2026-12-30T00:25:11.696035662Z"}');
INSERT INTO public.leadcron_records VALUES ('world', 'ledger', 'BKI6WSKHOSD4WKV46PXQ5BL5OX', '{"format":2,"term":2,"leader":"writer","incarnation":"KMISB7Z5V5XKTV2T","since":"2026-12-30T00:25:09.693419142Z","leaseNanos":4000000000,"sequence":17,"requests":["P3MBWAWAZQS3"],
"body":{"writer":{"term":2,"mailbox":true,"historyRetentionNanos":604800000000000},"answers":{"5FV6H6EAA6BG":{"direct":true},"FH3GPHJBMY5N":{},"J5RWBFNF6ET4":{},"MU2UPLRIUA2W":{"backfill":{"request":"MU2UPLRIUA2W","schedule":"0 0 1 JAN *","first":"2020-01-01T00:00:00Z","last":"2024-01-01T00:00:00Z","next":"2020-01-01T00:00:00Z","total":5,"changed":"2026-12-30T00:25:09.915Z"}},"OATZZPA2AUXF":{},"PALNI4GH476N":{},"SQXHPPJOI5VR":{},"UQSIUMAQCDMK":{}},"rows":{"count":116,"sum":1017570763},"recent":{
"manual":{"schedule":"-","mark":"2026-12-30T00:25:07.488Z","triggers":[{"request":"5FV6H6EAA6BG","at":"2026-12-30T00:25:12.167Z"}],"lastSuccess":"2026-12-30T00:25:09.752813318Z","last":{"tick":"2026-12-30T00:25:09.742Z","id":"manual@2026-12-30T00:25:09.742Z~J5RWBFNF6ET4","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2026-12-30T00:25:09.750136631Z","durationNanos":2676687,"attempt":1}}
}}}');
INSERT INTO public.leadcron_records VALUES ('world', 'history', '5BX2LQUYWE4CUWVZOSK2DL6OKU', '{"format":1,"terms":[{"term":1,"identity":"first","start":"2026-12-30T00:25:07.478332742Z","end":"2026-12-30T00:25:09.570055056Z"},{"term":2,"identity":"writer","start":"2026-12-30T00:25:09.693419142Z"}],"results":null,"outputs":[{"id":"failing@2026-12-30T00:25:07.509Z","term":1,"outcome":"failed","ended":"2026-12-30T00:25:07.648461808Z","text":"it''s kaput: ü\n[leadcron] attempt 2\nit''s kaput: ü\n"},{"id":"source@2026-12-30T00:25:09.982Z~UQSIUMAQCDMK","term":2,"outcome":"succeeded","ended":"2026-12-30T00:25:09.993065371Z","text":"exported\n"}],"outputsUntil":"2026-12-30T00:25:09.993065371Z"}');


INSERT INTO public.leadcron_requests OVERRIDING SYSTEM VALUE VALUES ('world', '5FV6H6EAA6BG', 11, '{"kind":"trigger","job":"manual","at":"2026-12-30T00:25:12.167Z","term":2}');


SELECT pg_catalog.setval('public.leadcron_requests_position_seq', 11, true);


ALTER TABLE ONLY public.leadcron_entries
    ADD CONSTRAINT leadcron_entries_pkey PRIMARY KEY (role, name);


ALTER TABLE ONLY public.leadcron_records
    ADD CONSTRAINT leadcron_records_pkey PRIMARY KEY (role, record);


ALTER TABLE ONLY public.leadcron_requests
    ADD CONSTRAINT leadcron_requests_pkey PRIMARY KEY (role, id);


CREATE INDEX leadcron_history_by_job ON public.leadcron_history USING btree (role, job, at);


CREATE INDEX leadcron_history_by_time ON public.leadcron_history USING btree (role, at);


