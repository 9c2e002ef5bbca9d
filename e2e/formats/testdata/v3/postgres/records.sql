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


INSERT INTO public.leadcron_entries VALUES ('world', 'idle-06', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-25', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-46', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-04', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-22', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-95', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-50', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-64', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-91', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-01', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-19', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-77', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-79', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-97', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-00', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-08', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-66', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-70', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-12', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-29', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-54', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-92', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-93', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-27', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-83', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-11', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-89', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-57', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-61', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-87', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-90', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-02', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-16', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-21', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-69', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'held', '{"schedule":"@daily","mark":"2027-01-02T18:21:13.704Z","next":"2027-01-03T00:00:00Z","paused":true,"pause":{"until":"2100-01-01T00:00:00Z","reason":"the supplier''s outage"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'often', '{"schedule":"@fixed-rate 1s","mark":"2027-01-02T18:21:20.707Z","next":"2027-01-02T18:21:21.707Z","jitterNanos":100000000,"counts":{"succeeded":8},"lastSuccess":"2027-01-02T18:21:20.75869641Z","last":{"tick":"2027-01-02T18:21:20.707Z","outcome":"succeeded","identity":"writer","term":2,"started":"2027-01-02T18:21:20.754023896Z","durationNanos":4672514,"attempt":1}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'paused', '{"schedule":"TZ=Europe/Berlin 0 6 * * MON-FRI","mark":"2027-01-02T18:21:13.704Z","next":"2027-01-04T05:00:00Z","paused":true}');
INSERT INTO public.leadcron_entries VALUES ('world', '', '{"identity":"writer","finished":[{"job":"manual","tick":"2027-01-02T18:21:15.855Z","id":"manual@2027-01-02T18:21:15.855Z~FE4YAFKWFMFS","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2027-01-02T18:21:15.879262603Z","durationNanos":32253723,"attempt":1},{"job":"source","tick":"2027-01-02T18:21:16.297Z","id":"source@2027-01-02T18:21:16.297Z~5RARJ6BSO5ZR","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2027-01-02T18:21:16.33301632Z","durationNanos":16799158,"attempt":1,"printed":true},{"job":"source","tick":"2027-01-02T18:21:16.415Z","id":"source@2027-01-02T18:21:16.415Z~GIBWRZNBFFI3","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2027-01-02T18:21:16.436846361Z","durationNanos":32323034,"attempt":1,"printed":true}],"tasks":["report"]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-32', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-35', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-59', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-48', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-81', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-30', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-38', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-43', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-03', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-05', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-28', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-51', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-71', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-34', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-53', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-72', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-75', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-88', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-09', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-36', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-42', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-44', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-52', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-85', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-14', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-23', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-47', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-78', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-86', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-40', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-60', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-82', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-17', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'off', '{"schedule":"@daily","mark":"2027-01-02T18:21:13.704Z","next":"2027-01-03T00:00:00Z","disabled":true}');
INSERT INTO public.leadcron_entries VALUES ('world', 'yearly', '{"schedule":"0 0 1 JAN *","mark":"2027-01-02T18:21:13.704Z","next":"2028-01-01T00:00:00Z","running":[{"tick":"2020-01-01T00:00:00Z","request":"WIXQ645GPBU4","asked":"2027-01-02T18:21:16.244795295Z","term":2,"started":"2027-01-02T18:21:16.244795295Z"}],"backfill":{"request":"WIXQ645GPBU4","schedule":"0 0 1 JAN *","first":"2020-01-01T00:00:00Z","last":"2024-01-01T00:00:00Z","next":"2021-01-01T00:00:00Z","total":5,"changed":"2027-01-02T18:21:16.244Z"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'queued', '{"schedule":"@fixed-rate 1s","mark":"2027-01-02T18:21:13.707Z","next":"2027-01-02T18:21:14.707Z","queued":"2027-01-02T18:21:20.707Z","running":[{"tick":"2027-01-02T18:21:13.707Z","term":2,"started":"2027-01-02T18:21:15.509498894Z","firstStarted":"2027-01-02T18:21:13.707042308Z","restarts":1}]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'steps', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z","running":[{"tick":"2027-01-02T18:21:16.261Z","request":"4LZQBTBCPCG7","term":2,"started":"2027-01-02T18:21:16.289462923Z","checkpoint":"aGFsZndheQo=","checkpointed":"2027-01-02T18:21:16.332669329Z"}]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'follower', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z","running":[{"tick":"2027-01-02T18:21:16.297Z","request":"5RARJ6BSO5ZR","asked":"2027-01-02T18:21:16.349917289Z","followsUp":true,"term":2,"started":"2027-01-02T18:21:16.352708644Z"}],"after":"source","followUps":[{"tick":"2027-01-02T18:21:16.415Z","request":"GIBWRZNBFFI3","at":"2027-01-02T18:21:16.469249806Z"}]}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-07', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-49', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-74', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-10', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-24', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-76', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-84', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-55', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-33', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-58', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-15', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-20', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-68', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-31', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-56', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-99', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-45', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-62', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-65', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-67', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-13', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-18', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-37', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-39', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-41', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-63', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-80', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-26', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-73', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-94', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-96', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'slow', '{"schedule":"@fixed-rate 1h","mark":"2027-01-02T18:21:13.707Z","next":"2027-01-02T19:21:13.707Z","counts":{"timed-out":1},"last":{"tick":"2027-01-02T18:21:13.707Z","outcome":"timed-out","identity":"first","term":1,"started":"2027-01-02T18:21:13.729195237Z","durationNanos":116552964,"attempt":1,"error":"signal: terminated (the job''s timeout has passed: context deadline exceeded)"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'failing', '{"schedule":"@fixed-delay 1h","mark":"2027-01-02T18:21:13.901Z","next":"2027-01-02T19:21:13.901Z","counts":{"failed":1},"last":{"tick":"2027-01-02T18:21:13.707Z","outcome":"failed","identity":"first","term":1,"started":"2027-01-02T18:21:13.72951694Z","durationNanos":171559763,"attempt":2,"error":"exit status 3: it''s kaput: ü","printed":true}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'endless', '{"schedule":"@fixed-rate 1s","mark":"2027-01-02T18:21:20.707Z","next":"2027-01-02T18:21:21.707Z","running":[{"tick":"2027-01-02T18:21:15.707Z","term":2,"started":"2027-01-02T18:21:15.709963851Z"}],"counts":{"interrupted":1,"skipped":6},"skips":{"overlap":6},"last":{"tick":"2027-01-02T18:21:13.707Z","outcome":"interrupted","identity":"first","term":1,"started":"2027-01-02T18:21:13.729456347Z","durationNanos":1592424787,"attempt":1,"error":"signal: terminated (context canceled: the replica is shutting down, and the shutdown grace is over)"}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'manual', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z","lastSuccess":"2027-01-02T18:21:15.911516326Z","last":{"tick":"2027-01-02T18:21:15.855Z","id":"manual@2027-01-02T18:21:15.855Z~FE4YAFKWFMFS","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2027-01-02T18:21:15.879262603Z","durationNanos":32253723,"attempt":1}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'source', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z","keys":[{"key":"72a90ea3da8b5dd01bde2f27","request":"5RARJ6BSO5ZR","at":"2027-01-02T18:21:16.297Z"},{"key":"4aadb06557d743d59b662e18","request":"GIBWRZNBFFI3","at":"2027-01-02T18:21:16.415Z"}],"lastSuccess":"2027-01-02T18:21:16.469169395Z","last":{"tick":"2027-01-02T18:21:16.415Z","id":"source@2027-01-02T18:21:16.415Z~GIBWRZNBFFI3","triggered":true,"outcome":"succeeded","identity":"writer","term":2,"started":"2027-01-02T18:21:16.436846361Z","durationNanos":32323034,"attempt":1,"printed":true}}');
INSERT INTO public.leadcron_entries VALUES ('world', 'idle-98', '{"schedule":"-","mark":"2027-01-02T18:21:13.704Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'retired', '{"schedule":"@weekly","mark":"2027-01-02T18:21:13.704Z","next":"2027-01-03T00:00:00Z","unknownSince":"2027-01-02T18:21:15Z"}');
INSERT INTO public.leadcron_entries VALUES ('world', 'one-off', '{"schedule":"@at 2100-01-01T00:00:00Z","mark":"2027-01-02T18:21:16.136Z","next":"2100-01-01T00:00:00Z","stored":{"spec":{"task":"report","schedule":"@at 2100-01-01T00:00:00Z","payload":"{\"customer\": \"Müller \u0026 Söhne\"}"},"put":"2027-01-02T18:21:16.137Z"}}');


INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:13.799664+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:13.707Z","identity":"first","term":1,"started":"2027-01-02T18:21:13.799664217Z","durationNanos":9532478,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:13.729195+00', 'slow', 'timed-out', '{"tick":"2027-01-02T18:21:13.707Z","identity":"first","term":1,"started":"2027-01-02T18:21:13.729195237Z","durationNanos":116552964,"attempt":1,"error":"signal: terminated (the job''s timeout has passed: context deadline exceeded)"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:13.901076+00', 'failing/output', 'output', '{"id":"failing@2027-01-02T18:21:13.707Z","term":1,"outcome":"failed","ended":"2027-01-02T18:21:13.901076703Z","text":"it''s kaput: ü\n[leadcron] attempt 2\nit''s kaput: ü\n"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:13.729516+00', 'failing', 'failed', '{"tick":"2027-01-02T18:21:13.707Z","identity":"first","term":1,"started":"2027-01-02T18:21:13.72951694Z","durationNanos":171559763,"attempt":2,"error":"exit status 3: it''s kaput: ü","printed":true,"output":"it''s kaput: ü\n[leadcron] attempt 2\nit''s kaput: ü\n"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:14.707+00', 'endless', 'skipped', '{"tick":"2027-01-02T18:21:14.707Z","identity":"first","term":1,"reason":"overlap","count":1,"lastTick":"2027-01-02T18:21:14.707Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:14.791822+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:14.707Z","identity":"first","term":1,"started":"2027-01-02T18:21:14.791822761Z","durationNanos":17676153,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:13.729456+00', 'endless', 'interrupted', '{"tick":"2027-01-02T18:21:13.707Z","identity":"first","term":1,"started":"2027-01-02T18:21:13.729456347Z","durationNanos":1592424787,"attempt":1,"error":"signal: terminated (context canceled: the replica is shutting down, and the shutdown grace is over)"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:13.729578+00', 'queued', 'interrupted', '{"tick":"2027-01-02T18:21:13.707Z","identity":"first","term":1,"started":"2027-01-02T18:21:13.729578987Z","durationNanos":1592683712,"attempt":1,"error":"signal: terminated (context canceled: the replica is shutting down, and the shutdown grace is over)","rerun":true}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:15.729898+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:15.707Z","identity":"writer","term":2,"started":"2027-01-02T18:21:15.72989896Z","durationNanos":33382572,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:15.879262+00', 'manual', 'succeeded', '{"tick":"2027-01-02T18:21:15.855Z","id":"manual@2027-01-02T18:21:15.855Z~FE4YAFKWFMFS","triggered":true,"identity":"writer","term":2,"started":"2027-01-02T18:21:15.879262603Z","durationNanos":32253723,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:16.333016+00', 'source', 'succeeded', '{"tick":"2027-01-02T18:21:16.297Z","id":"source@2027-01-02T18:21:16.297Z~5RARJ6BSO5ZR","triggered":true,"identity":"writer","term":2,"started":"2027-01-02T18:21:16.33301632Z","durationNanos":16799158,"attempt":1,"printed":true}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:16.436846+00', 'source', 'succeeded', '{"tick":"2027-01-02T18:21:16.415Z","id":"source@2027-01-02T18:21:16.415Z~GIBWRZNBFFI3","triggered":true,"identity":"writer","term":2,"started":"2027-01-02T18:21:16.436846361Z","durationNanos":32323034,"attempt":1,"printed":true}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:16.707+00', 'endless', 'skipped', '{"tick":"2027-01-02T18:21:16.707Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2027-01-02T18:21:16.707Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:16.79049+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:16.707Z","identity":"writer","term":2,"started":"2027-01-02T18:21:16.790490175Z","durationNanos":15715005,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:17.707+00', 'endless', 'skipped', '{"tick":"2027-01-02T18:21:17.707Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2027-01-02T18:21:17.707Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:17.739267+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:17.707Z","identity":"writer","term":2,"started":"2027-01-02T18:21:17.739267986Z","durationNanos":16826920,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:18.707+00', 'endless', 'skipped', '{"tick":"2027-01-02T18:21:18.707Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2027-01-02T18:21:18.707Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:18.74227+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:18.707Z","identity":"writer","term":2,"started":"2027-01-02T18:21:18.742270048Z","durationNanos":6671192,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:19.707+00', 'endless', 'skipped', '{"tick":"2027-01-02T18:21:19.707Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2027-01-02T18:21:19.707Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:19.765908+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:19.707Z","identity":"writer","term":2,"started":"2027-01-02T18:21:19.765908034Z","durationNanos":6208845,"attempt":1}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:20.707+00', 'endless', 'skipped', '{"tick":"2027-01-02T18:21:20.707Z","identity":"writer","term":2,"reason":"overlap","count":1,"lastTick":"2027-01-02T18:21:20.707Z"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:16.469169+00', 'source/output', 'output', '{"id":"source@2027-01-02T18:21:16.415Z~GIBWRZNBFFI3","term":2,"outcome":"succeeded","ended":"2027-01-02T18:21:16.469169395Z","text":"exported\n"}');
INSERT INTO public.leadcron_history VALUES ('world', '2027-01-02 18:21:20.754023+00', 'often', 'succeeded', '{"tick":"2027-01-02T18:21:20.707Z","identity":"writer","term":2,"started":"2027-01-02T18:21:20.754023896Z","durationNanos":4672514,"attempt":1}');


INSERT INTO public.leadcron_records VALUES ('world', 'lock', 'HJHH5UUUIA2WNFR2PA3MXBOEVV', '{"holder":"writer","incarnation":"KIVRRIFQYSOX2M4U","term":2,"sequence":13,"leaseNanos":4000000000,"acquired":"2027-01-02T18:21:15.492772923Z","renewed":"2027-01-02T18:21:21.518498944Z"}');
INSERT INTO public.leadcron_records VALUES ('world', 'ledger', 'DHE5RVFZ7QMQNHWC3KE6FOWA3Y', '{"format":3,"base":true,"term":2,"leader":"writer","incarnation":"KIVRRIFQYSOX2M4U","since":"2027-01-02T18:21:15.492772923Z","leaseNanos":4000000000,"sequence":25,"requests":["7IJGIY5G5SB5"],
"body":{"writer":{"term":2,"historyRetentionNanos":604800000000000},"answers":{"4LZQBTBCPCG7":{},"5RARJ6BSO5ZR":{},"FE4YAFKWFMFS":{},"GIBWRZNBFFI3":{},"LWWABUQYJ65O":{},"TL5DT4EBT35C":{},"WIXQ645GPBU4":{"backfill":{"request":"WIXQ645GPBU4","schedule":"0 0 1 JAN *","first":"2020-01-01T00:00:00Z","last":"2024-01-01T00:00:00Z","next":"2020-01-01T00:00:00Z","total":5,"changed":"2027-01-02T18:21:16.244Z"}}},"rows":{"count":116,"sum":3524194859}}}');
INSERT INTO public.leadcron_records VALUES ('world', 'history', '2URRCSXXBTVJ25KUT3SVMU255C', '{"format":1,"terms":[{"term":1,"identity":"first","start":"2027-01-02T18:21:13.692088421Z","end":"2027-01-02T18:21:15.333076922Z"},{"term":2,"identity":"writer","start":"2027-01-02T18:21:15.492772923Z"}],"results":null}');


INSERT INTO public.leadcron_requests OVERRIDING SYSTEM VALUE VALUES ('world', 'TNEFXCC6BLQT', 11, '{"kind":"trigger","job":"manual","at":"2027-01-02T18:21:21.62Z"}');
INSERT INTO public.leadcron_requests OVERRIDING SYSTEM VALUE VALUES ('world', 'UKJY7KPO2KLW', 12, '{"kind":"verdict","verdicts":{"TNEFXCC6BLQT":true}}');


SELECT pg_catalog.setval('public.leadcron_requests_position_seq', 12, true);


ALTER TABLE ONLY public.leadcron_entries
    ADD CONSTRAINT leadcron_entries_pkey PRIMARY KEY (role, name);


ALTER TABLE ONLY public.leadcron_records
    ADD CONSTRAINT leadcron_records_pkey PRIMARY KEY (role, record);


ALTER TABLE ONLY public.leadcron_requests
    ADD CONSTRAINT leadcron_requests_pkey PRIMARY KEY (role, id);


CREATE INDEX leadcron_history_by_job ON public.leadcron_history USING btree (role, job, at);


CREATE INDEX leadcron_history_by_time ON public.leadcron_history USING btree (role, at);


