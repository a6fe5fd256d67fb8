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
CREATE SCHEMA recorded_schema;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE recorded_schema.oauthmcp_clients (
    issuer text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    self_registered boolean NOT NULL,
    redirect_uris text[],
    grant_types text[],
    scopes text[],
    secret_hashes text[],
    jwks text NOT NULL,
    jwks_uri text NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE recorded_schema.oauthmcp_codes (
    issuer text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    receipt text DEFAULT ''::text NOT NULL,
    data bytea
);
CREATE TABLE recorded_schema.oauthmcp_entries (
    serial bigint NOT NULL,
    version bigint NOT NULL,
    issuer text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    indexes text[],
    data bytea
);
ALTER TABLE recorded_schema.oauthmcp_entries ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME recorded_schema.oauthmcp_entries_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE recorded_schema.oauthmcp_entry_indexes (
    entry_serial bigint NOT NULL,
    issuer text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE recorded_schema.oauthmcp_grant_indexes (
    grant_serial bigint NOT NULL,
    issuer text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE recorded_schema.oauthmcp_grants (
    serial bigint NOT NULL,
    version bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    issuer text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    data bytea
);
ALTER TABLE recorded_schema.oauthmcp_grants ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME recorded_schema.oauthmcp_grants_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE recorded_schema.oauthmcp_marks (
    issuer text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE recorded_schema.oauthmcp_members (
    group_serial bigint NOT NULL,
    user_serial bigint NOT NULL
);
ALTER TABLE ONLY recorded_schema.oauthmcp_members ALTER COLUMN group_serial SET (n_distinct=-1);
CREATE TABLE recorded_schema.oauthmcp_migrations (
    version integer NOT NULL
);
INSERT INTO recorded_schema.oauthmcp_clients VALUES ('https://mcp.example.com', 'client_qhprrdoxmrfg4xipjs4qm5adrk', '', true, '{http://127.0.0.1:4000/cb}', '{authorization_code,refresh_token}', NULL, '{1d4b14cb9b54ce17a81b665abe25aa5c630484b30bdf3847aaad8a9bfd5f8450}', '', '', NULL);
INSERT INTO recorded_schema.oauthmcp_clients VALUES ('https://mcp.example.com', 'client_e3e1beda297d484f114cb618ed097adaef5a2847', 'Jotter', true, '{https://app.example/cb}', '{authorization_code,refresh_token}', NULL, NULL, '', '', NULL);
INSERT INTO recorded_schema.oauthmcp_clients VALUES ('https://mcp.example.com', 'client_72qpmcc3de3gt4j2crdbum3lhp', '', true, NULL, '{urn:ietf:params:oauth:grant-type:jwt-bearer}', NULL, '{c893024116f0ecfe3504216bfb5f845fc82bce2832579b3c14fcc11cdc445703}', '', '', NULL);
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', 'd23f062682249a18929c451edfef89ac', '2026-12-25 07:05:34.035+00', '000001a2ac005a7f9dcafc5343a52a50', '\x01af0c073c87c16b70d92515149abce4ebd0aeb67c5e37e05111747450699b31859cf1e57f5b95bc290361a872b28b1512865e949dd3ef4c56254bebaa39bac6001f43af4ad4ba545144e5027f');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', 'd733b13e7d06378f353832daa1424873', '2026-12-25 07:05:34.066+00', '000001a2ac005a9a585321b5366d9605', '\x01af0c073c63c9bacecdbf77275ba27c3af641743d432bf1da2a51047c792d084cb0e35f315591d3f8968495a9619ee718b0392de4cab307da744d94faa13f1dbcaae3a2a913f35df4af415c41');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', '2283c2c7f728345062b0e0c35e22e9a1', '2026-12-25 07:05:34.086+00', '000001a2ac005aac6ac77f55ccdeafcf', '\x01af0c073c563e95e181949e9816a9a553c80b6795bede2096e6b2022ede4b0f06735b7a701d07d204c5e7171ea3abf250eddd20cb3389edb8b167dfc4d4c9486212b1d4af15c2772fa32bd31b');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', '77f17d85fef3e839d910872ed3eee746', '2026-12-25 07:05:34.098+00', '000001a2ac005ab97e41203483001f0c', '\x01af0c073c9ff8c36f01e9293aeb7312909a5b823549d48e0a54112a736108060e8dbf62cf9242b498c52427119053cf0d3aa21eb41eb3633d5d0ec2a8b950343a1b840ac9b04028cb7137f355');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', '39093ca1166bfa1d10e5e7f62c54cb1b', '2026-12-25 07:05:34.113+00', '000001a2ac005ac54adc6aabcd114840', '\x01af0c073caad1bb6bd08f8b25e29e8d2ea8477c62f66a667635efb265af2b35382767a4b088999b6f09aa603989e1fdde2fd90960bb39fd68a0750ff01d5eaa9d074b5eda75c0356f2894e78a');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', '13a85caecc0ff3be9e83605f90c6cdfc', '2026-12-25 07:10:34.125+00', '000001a2ac005ad0925270c88a28bc11', '\x01af0c073cdadc5ac791802b2e571cde276588edc270de473c29fd2aeefd7bc2a3dbc03e765ee01df2551019443c655f0e551dc0149b56168249c4273c5a9151ea908aa3019414402b22bb139b072e5ee1f7bb1e6a09e07bd73aaf9c2299c251576fea4e13fb2a49c27f094ab1b2c9955b281a87657b9e118a7fd4305da942ba799d3331c29dbb1e0269c661f68b94d556dc47026e23be112b313c7dbdece60ee1a96cd2b45e72275b1fff120b297fe05ff5ab75c636ae65e30d597a1e434445be9149704cd79e84f685ca2fe10e0c60b957000e764ba3dd9e262c0b0556228c1572fe8900cbed14a2da9d9a873d727b6addf7703b8614b175e9bd6384b3e6d03aafbe362480d1adc5a1ec76e1ac86c33c0bb9d9182924a4af048a43dce467b1fccd84bbd8a651738ee496b35e4e8556872e0b2e3f47718777477b8a8459bf8971ce7dc6a70d66aebb40d57a7dbb1b9861b2ff47e0fa2222594aab6d838b287a908bea2fa34aa40552ea9d9c112cb92c238ea61c95c287eef1fc7438522e5334e7a834b4eaa1e9d07dc06193390506f2c48766824a45c8a0226f0678001e6d5ef3f8583f471f9c63e5486f98e2edf8f8c6421da77d90035bec2fec0b37f78908e58435975077f62d325697e0fa3f6279395d46223af34a280ef0ced32b67dbed6c8e26aa264565c1455469ff0b30f6339a73eba6dbed31c2518e2eaf67ee85bc63cc5a333ad0e9096a3c04b561b0eba229eb137032dd2429dd9a20b62bf1bd227f5444af1ae1c025dde2da06e9a19a267275a663867d66647082d803e756b0a5fa80f5fb5ac0b029bdcade0d46651081e89fb83676a635b9c314618feea15d3e2823659e14da7f4c5e68a6732cea70ec433a1e8e97215f9006d5b14dcb1176c962a1e73f358d97256f80da9e091f59f891');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', '8e21c7b584ace71c2b7d83eaea501ee4', '2026-12-25 07:05:34.133+00', '000001a2ac005ade4f86ba720e51c630', '\x01af0c073cd81baca7799e72c375459ccb4ae2eac43bfebd7b29c6a323e92b2b0ac512c4854e4ee5694d874f340262b3dcd0cc7ccc78d8d3d516a75f7cac27c41f04bf220c47cca7189f456f19');
INSERT INTO recorded_schema.oauthmcp_codes VALUES ('https://mcp.example.com', '9743ec98bdcafe0ce450fc8e581bbca2', '2026-12-25 07:05:34.183+00', '', '\x01af0c073cbf72ac0141cd2d1a040e4c5272424be2f3ec16cfc90f5f5b8c99aa068c110cd71664e00cd539d49f25c708673e3589cd8dcee5158940177c1da268f5c18f2945cae52f9d8231d10c');
INSERT INTO recorded_schema.oauthmcp_entries OVERRIDING SYSTEM VALUE VALUES (1, 1, 'https://mcp.example.com', '2974744982f08b2077515f1e0dd62fd94b70d805831c994ad0a55b187ecdd1f9', 'user', '87980956bbdcd8f603f2fb6bfd91e71b', 'bef936ac52143b0bba38b0fa45b82f09577a01da1fe2a2924b9cd19574b81170', '{bef936ac52143b0bba38b0fa45b82f09577a01da1fe2a2924b9cd19574b81170,ac1317712c6ccaa9c11af65af60b428beab132ae82e9e83999e1d0a7fc8574f4}', '\x7b22616374697665223a747275652c2263726561746564223a22323032362d31322d32355430373a30303a33342e3134355a222c226d6f646966696564223a22323032362d31322d32355430373a30303a33342e3134355a222c2261747472696275746573223a7b2265787465726e616c4964223a22672d31222c22757365724e616d65223a224772616365406578616d706c652e636f6d227d7d');
INSERT INTO recorded_schema.oauthmcp_entries OVERRIDING SYSTEM VALUE VALUES (2, 1, 'https://mcp.example.com', '2974744982f08b2077515f1e0dd62fd94b70d805831c994ad0a55b187ecdd1f9', 'group', '9fb46b5f1c8f7fe7e5eb51cd4fdcdeb0', 'b76fc536bdcb8ab1d82bed8359b9d56f9e7c032a4b354fb9e1ce48db706845b9', '{b76fc536bdcb8ab1d82bed8359b9d56f9e7c032a4b354fb9e1ce48db706845b9}', '\x7b226e616d65223a22456469746f7273222c2263726561746564223a22323032362d31322d32355430373a30303a33342e3135315a222c226d6f646966696564223a22323032362d31322d32355430373a30303a33342e3135315a222c2261747472696275746573223a7b22646973706c61794e616d65223a22456469746f7273227d7d');
INSERT INTO recorded_schema.oauthmcp_entry_indexes VALUES (1, 'https://mcp.example.com', '2974744982f08b2077515f1e0dd62fd94b70d805831c994ad0a55b187ecdd1f9', 'user', 'bef936ac52143b0bba38b0fa45b82f09577a01da1fe2a2924b9cd19574b81170', '87980956bbdcd8f603f2fb6bfd91e71b');
INSERT INTO recorded_schema.oauthmcp_entry_indexes VALUES (1, 'https://mcp.example.com', '2974744982f08b2077515f1e0dd62fd94b70d805831c994ad0a55b187ecdd1f9', 'user', 'ac1317712c6ccaa9c11af65af60b428beab132ae82e9e83999e1d0a7fc8574f4', '87980956bbdcd8f603f2fb6bfd91e71b');
INSERT INTO recorded_schema.oauthmcp_entry_indexes VALUES (2, 'https://mcp.example.com', '2974744982f08b2077515f1e0dd62fd94b70d805831c994ad0a55b187ecdd1f9', 'group', 'b76fc536bdcb8ab1d82bed8359b9d56f9e7c032a4b354fb9e1ce48db706845b9', '9fb46b5f1c8f7fe7e5eb51cd4fdcdeb0');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (1, 'https://mcp.example.com', 'b9c5e997f236c6ddc156516006b652fe');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (1, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (2, 'https://mcp.example.com', '6eeab51c43edcf5398b5f909577be046');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (2, 'https://mcp.example.com', 'fe003d87bf7a4c69deb08bb62fbc971b');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (3, 'https://mcp.example.com', '0a60dc7865bedaf6a0116d30e0719125');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (3, 'https://mcp.example.com', 'f78b78fa9b16a4bae241ba4b13c6895b');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (4, 'https://mcp.example.com', '63d61274174375e2ae3a7b64bd8fd943');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (4, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (5, 'https://mcp.example.com', '63d61274174375e2ae3a7b64bd8fd943');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (5, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (6, 'https://mcp.example.com', '876c9887cfc416c695bfa927f443f244');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (6, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (7, 'https://mcp.example.com', 'ff7d54f74b4d83ed7ab8a40f8189f08a');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (7, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (7, 'https://mcp.example.com', '74466427118d49aebdf883418f976bb1');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (7, 'https://mcp.example.com', 'c8fb90bbd4830fa3eb1149c094e4fac8');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (7, 'https://mcp.example.com', '178ebdb6b0924b9fe47884161981d39a');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (8, 'https://mcp.example.com', 'ff7d54f74b4d83ed7ab8a40f8189f08a');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (8, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (8, 'https://mcp.example.com', '74466427118d49aebdf883418f976bb1');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (8, 'https://mcp.example.com', 'c8fb90bbd4830fa3eb1149c094e4fac8');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (8, 'https://mcp.example.com', '178ebdb6b0924b9fe47884161981d39a');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (9, 'https://mcp.example.com', '28cbebccc97fc1909c15caaf6879d30c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (9, 'https://mcp.example.com', '2121432aa083b6ec0058baee54ce9f0b');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (9, 'https://mcp.example.com', '78034f19d76e14472d028e4df7753dfd');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (9, 'https://mcp.example.com', 'da498e59adc47dcb0e544a89d5a93fac');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (9, 'https://mcp.example.com', 'f15d326cfdef3eb627ac14df641b2acf');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (10, 'https://mcp.example.com', '8fdf0b3174002061af3663e02cb9185c');
INSERT INTO recorded_schema.oauthmcp_grant_indexes VALUES (10, 'https://mcp.example.com', '9fcf86328e5b7ce3a5fa0e067bd7843c');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (1, 4, '2126-12-01 07:00:34.056+00', 'https://mcp.example.com', 'd23f062682249a18929c451edfef89ac', '\x01af0c073cab17855e2760190128fa9e1747e9916ba27825d31b81278e873a1513738e7d1fe6cc5ea6bfedaa083ed5207172c6ce469471fe6625a02db5d04ff568fb4e1097791c2e6489c5f8c5d27eb4b163ca54bdd9678aaf82dec930624082f87faf13f0d545ca484bd5f09f8c362e3a882b13b053f53c7b21dd474758eed291d9dd736e073684baec86c0d9be3eb3541ff9026cf51ccf8d3cb15cdec2008ee3266b66c5687eafb4796a8ef05c4988b1604d6e6d0b426ea220e2fc1921084f8c09f9c6138485e3da31f7a9c14562d2b10c33152d7178599cca941dafd715c49c42bf2d19b65e48b9');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (2, 2, '2126-12-01 07:00:34.073+00', 'https://mcp.example.com', 'd733b13e7d06378f353832daa1424873', '\x01af0c073c8d04cacd3c9cb5952459000775ca584700fce8eef005433d9d00f11ad86b64bb2a6b00f5670c7ba502d7654f70d1d0353b63ccc7a6596c735689b857105d3c1d4f5e193e525a2fd43b37db99fe71d48ff5f0649cfff9d11a529c665ff6e0084ae9d399c10ee1b696ceaf9483f642b5431ae424beac95b6f92809c75e1685f850100acd91a28cba368f8e9a7e0e5ada1906986085439264bf0db74004113f73764174f578ee99b420cde6374f1776eac2386444fd5dc50e9457848e5a5e40');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (3, 2, '2126-12-01 07:00:34.091+00', 'https://mcp.example.com', '2283c2c7f728345062b0e0c35e22e9a1', '\x01af0c073caa2950a925c06bc7d998325fbefcacf7eafe1d653fc6c397669abc14441e7972c7606fffa253ec7a152344a51746acfc1844136a15abc2711776540d6bc952ecdedfe3fbaad02ebbc148d122378e764088d593b90566e544de2ec173f97015871d82800d104d9fe7c539e7cfc4a7200bc9f6bb0e29eca692bc7325bb0e97379289ac516910fea895d516b641a0438fa20b7923c26cb1367e16adc98852d2d430fd88567230f13cf04c4ff38e8daf2da6832ad9c9ec47f479277fb7ad7118086b51fcd80511d6a5049de48e54c5a2e64cd6a73c9b');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (4, 2, '2126-12-01 07:00:34.104+00', 'https://mcp.example.com', '77f17d85fef3e839d910872ed3eee746', '\x01af0c073c4d72e12664fdb6ebba9626159e63db3f31ae21c54d7758eb71831a9813c0c9ebf12dc20e487d7c9dfff238c52a45a0ba0283a1db0cfbfe5de02b12d3288805f23bf5e1da6bf1f7aa98fd6615f294ed40adac56a5b1cb03fa0491b29de094cd32b6bf36aef4d0194e7b55c983b7423cc1206dd1eda86d94d2dc54b00c9e6a3abddc5beee90ef698717234d645e9c6e57b799adf4d270cd18a9af12d094454635a5c9982e7f32876fa7957f01aea08ebe35df110c407a788032d35ad71e477df162b83');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (5, 2, '2126-12-01 07:00:34.116+00', 'https://mcp.example.com', '39093ca1166bfa1d10e5e7f62c54cb1b', '\x01af0c073cf63e0e62740ae5b2da6214052d2bbec648c3edf907990e8f934da9d87a1bf551cd4209a8366d13a46e2368bceb891f85a0fef9c073649c94f338b61f93552abf4586a6bdb9dae17678a63981eb9632b33cc295bf6bb556e212c786e026fb9f11ab6194a00acb8485c9ee288d2851d855d045740df67c1989cea23d9d9b39e29b58e1654d44d5e68769fd1cb6f60f8e19d4567e0d77e14abca199243cf6a38db6b8dd8ca7e5c844b8ee23853017b8044115bd8556c94de00035f0e74c05dc9637db9415dc9eb3a56499e5');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (6, 2, '2126-12-01 07:00:34.14+00', 'https://mcp.example.com', '8e21c7b584ace71c2b7d83eaea501ee4', '\x01af0c073c1dadfa6e9254c0c46ec14887a2e47e22e9267b95aee64957a074378bc2e052bfcfe5c8e20bb5fedaf1f37b29a576fac203b80d36c20c71f741b10dc0858470fedf515d9e0763fdf6f4761cd3794fa52634d949f4923381c16804a682607aef6701bd3cc565d0913f6b55645b84b59ad24b0626a87510a4a9c0ac396004db4abb5919424a31d964cd6f552143a62a4efad4e5c8e37b54b27b8172cfd67b080478b2c979dab731e812dc35c719389977fbf75b97e162bf0ebd47e427078f6416d28f8ca565f56daf668659ee90382f57c9e4ba341f5969fc0b81c16ad58e34699b3aea9ff3feba188f0f5adf095915ec7d12d2d42afb4cfe53ca2e635c3fc2dc5d20e129e8feb80237a28da3e76bc83f91672918db1a2c96a0ff01902e68b2d71f5a7238b778b77713f38b24c9ec166e6b2369003d31b08363eadbfc');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (7, 1, '2126-12-01 07:00:34.159+00', 'https://mcp.example.com', '9697df18ccbc3225e27f193249650867', '\x01af0c073c0f2f900a827c37f62f75eed9c2000e8739f66e545f7e588965d26fec221ed2a51b54971f7db5bc8442941a4910a0930f34f48844d2d1e7b424bee8cf904863c034f52fb1b968e1b2fa5385453e484107cfe3dfdbcfd6be996d3c2f0a2592f35e44f6a9327e025b5a12c159db3eeefa111048c60d92448a18e99faf33a285da1f5ba0b277f10037a15a9cfc6b7371339521ae7b34ffbfee2445d65ac389c8ceb3a0a67956e459f86012c09fb89c31a7c176c55897fceba61f7a52d769d55aaa027b770c66747dd4ab8b44e47033fef4c9ca541b88606a3a3133c816b348a135fb237e5601971ec67f7f72e7f6e3b71d5c82f5eeb2275493ef9d462542f6c02819f8641136baad92ccbf5622ffa4f3b54221994dedbb9d4c');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (8, 1, '2126-12-01 07:00:34.166+00', 'https://mcp.example.com', '4fbbb83b9e0728a0e3d8633b0ade3da8', '\x01af0c073c18346ec55bac0e19bba840608aec1bd3f748fedb5d3db012d4fce4223789d06b9b7c9117aacff2be4cc8e710ee9f9e82149c781b2f7d4690210c9cdb86ff002f4c4115e886ddbca78161fe2c5ff4cb6d3139d026ea1a843b8123b8872b0bbc2f0e664d34bc96835158acb0fd10b9836c6b1598488b866183199de9aa57f538b01091422cf9df88a0f0ee07e008052c9c64728960a83964b75edb3aa9a4bc287f08f4d247f7a3aed45561a9dce1ab14f16a395f7b7728c2769c9a149221b7818adbd9515eb15caf3224eac72b4ba1dbc80f4c0a796335d24edde7022f77b215963a69d15e7a455f62aa35ced99cf77e46a66fad46ee88059a89754a1f01001efba4f1c9e892b10b6418ca57d174302af94c586b1758e730');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (9, 1, '2126-12-01 07:00:34.179+00', 'https://mcp.example.com', 'd5709326aa45c91088e27b5e436e3482', '\x01af0c073c6229bb342f6714941948e90989c46aea442725ee5a336358273fa2a21e279886ce6e4aa764e70f4e2020e32952e91992fe228bff0aa820e5684e1c62e303f244708b83c40f69e56a65ed790c9204c07b7c30fc9153fe02fff0cf0252aa5a623139018d6eacf771e92414e83b0ef182ca1f45c2b46dee7b9b484b9cf8f31037d4b815ece9fb0bbffc5e50172c4d9a83e85f40bdee66726ba4fe3d85db09185de8c0ce19e0c2f3536aee4dc4734ea12242c0c0552bf30fd713b25e391d693bfe308d52a0ab79bcff0a2d29c4908cb8fecf4e2f661e0178d9e60dfc0570ce98923b9062f3f077b0eb45a57234725a84cd34fe6dadb0982b345457bf417c74dee3a8840f927c776ae7c942af24a712be1779594343e886b28af893f614');
INSERT INTO recorded_schema.oauthmcp_grants OVERRIDING SYSTEM VALUE VALUES (10, 1, '2026-12-25 07:05:34.183+00', 'https://mcp.example.com', '9743ec98bdcafe0ce450fc8e581bbca2', '\x01af0c073c74b83099a2d8314c8081dc6984afd9e613d7c91e4f1aa4f6d426b020bde9f198f89f18a1f6a48866591f0d5f4cca4096ce28f507b669ad17dfddc2ebd7181735f87fd2f0dac0fc90365cfc2fc8781825cb6b72c44fe93a7e6c442758a600581c60d06768724ed803f24d7f6fb6543644eb9df59b2e2985ca4eed863c1cf71e647998fc866be394b4bf82ff7fc7da11e21ad87f0d94bb53786ce3271e6982b850c65afbe1c6bc8ec4982ef1e6141dfea318e50bf36a5164676df875cec95c6658');
INSERT INTO recorded_schema.oauthmcp_marks VALUES ('https://mcp.example.com', '63d61274174375e2ae3a7b64bd8fd943', 1798182034106, NULL);
INSERT INTO recorded_schema.oauthmcp_marks VALUES ('https://mcp.example.com', '7d8d81e055ab8c94d842608211a5230c', 3951052110853324, '2026-12-25 07:10:34+00');
INSERT INTO recorded_schema.oauthmcp_marks VALUES ('https://mcp.example.com', '86cdcd5b97df64850a5f39a6d8d8622a', 2219129097625024, '2026-12-25 07:10:34+00');
INSERT INTO recorded_schema.oauthmcp_members VALUES (2, 1);
INSERT INTO recorded_schema.oauthmcp_migrations VALUES (1);
SELECT pg_catalog.setval('recorded_schema.oauthmcp_entries_serial_seq', 2, true);
SELECT pg_catalog.setval('recorded_schema.oauthmcp_grants_serial_seq', 10, true);
ALTER TABLE ONLY recorded_schema.oauthmcp_clients
    ADD CONSTRAINT oauthmcp_clients_pkey PRIMARY KEY (issuer, id);
ALTER TABLE ONLY recorded_schema.oauthmcp_codes
    ADD CONSTRAINT oauthmcp_codes_pkey PRIMARY KEY (issuer, id);
ALTER TABLE ONLY recorded_schema.oauthmcp_entries
    ADD CONSTRAINT oauthmcp_entries_name UNIQUE (name, issuer, tenant, kind);
ALTER TABLE ONLY recorded_schema.oauthmcp_entries
    ADD CONSTRAINT oauthmcp_entries_pkey PRIMARY KEY (issuer, tenant, kind, id);
ALTER TABLE ONLY recorded_schema.oauthmcp_entries
    ADD CONSTRAINT oauthmcp_entries_serial_key UNIQUE (serial);
ALTER TABLE ONLY recorded_schema.oauthmcp_entry_indexes
    ADD CONSTRAINT oauthmcp_entry_indexes_pkey PRIMARY KEY (issuer, tenant, kind, value, id);
ALTER TABLE ONLY recorded_schema.oauthmcp_grant_indexes
    ADD CONSTRAINT oauthmcp_grant_indexes_pkey PRIMARY KEY (issuer, value, grant_serial);
ALTER TABLE ONLY recorded_schema.oauthmcp_grants
    ADD CONSTRAINT oauthmcp_grants_pkey PRIMARY KEY (issuer, id);
ALTER TABLE ONLY recorded_schema.oauthmcp_grants
    ADD CONSTRAINT oauthmcp_grants_serial_key UNIQUE (serial);
ALTER TABLE ONLY recorded_schema.oauthmcp_marks
    ADD CONSTRAINT oauthmcp_marks_pkey PRIMARY KEY (issuer, id);
ALTER TABLE ONLY recorded_schema.oauthmcp_members
    ADD CONSTRAINT oauthmcp_members_pkey PRIMARY KEY (group_serial, user_serial);
ALTER TABLE ONLY recorded_schema.oauthmcp_migrations
    ADD CONSTRAINT oauthmcp_migrations_pkey PRIMARY KEY (version);
CREATE INDEX oauthmcp_clients_expiry ON recorded_schema.oauthmcp_clients USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX oauthmcp_codes_expiry ON recorded_schema.oauthmcp_codes USING btree (expires_at);
CREATE INDEX oauthmcp_entry_indexes_entry ON recorded_schema.oauthmcp_entry_indexes USING btree (entry_serial);
CREATE INDEX oauthmcp_grant_indexes_grant ON recorded_schema.oauthmcp_grant_indexes USING btree (grant_serial);
CREATE INDEX oauthmcp_grants_expiry ON recorded_schema.oauthmcp_grants USING btree (expires_at);
CREATE INDEX oauthmcp_marks_expiry ON recorded_schema.oauthmcp_marks USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX oauthmcp_members_user ON recorded_schema.oauthmcp_members USING btree (user_serial);
ALTER TABLE ONLY recorded_schema.oauthmcp_entry_indexes
    ADD CONSTRAINT oauthmcp_entry_indexes_entry_serial_fkey FOREIGN KEY (entry_serial) REFERENCES recorded_schema.oauthmcp_entries(serial) ON DELETE CASCADE;
ALTER TABLE ONLY recorded_schema.oauthmcp_grant_indexes
    ADD CONSTRAINT oauthmcp_grant_indexes_grant_serial_fkey FOREIGN KEY (grant_serial) REFERENCES recorded_schema.oauthmcp_grants(serial) ON DELETE CASCADE;
ALTER TABLE ONLY recorded_schema.oauthmcp_members
    ADD CONSTRAINT oauthmcp_members_group_serial_fkey FOREIGN KEY (group_serial) REFERENCES recorded_schema.oauthmcp_entries(serial) ON DELETE CASCADE;
ALTER TABLE ONLY recorded_schema.oauthmcp_members
    ADD CONSTRAINT oauthmcp_members_user_serial_fkey FOREIGN KEY (user_serial) REFERENCES recorded_schema.oauthmcp_entries(serial) ON DELETE CASCADE;
