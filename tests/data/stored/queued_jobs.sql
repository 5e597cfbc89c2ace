BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE api_keys (
	id VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	scopes JSON NOT NULL, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	digest VARCHAR NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name), 
	UNIQUE (digest)
);
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('5ac02808-37ac-4430-97c5-af3818a12d8f','1',1799078086000,1799078086000,'clinlogit');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	"key" VARCHAR NOT NULL, 
	action VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	resource VARCHAR, 
	request_id VARCHAR, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,'2027-01-04 15:54:45.707986','admin','upload_dataset','write','ds_d6e70db27a78c168c65b5ab2','d910700b1732b9d6');
INSERT INTO "audit" VALUES(2,'2027-01-04 15:54:45.737802','admin','upload_dataset','write','ds_0551bce271f05db932e3718c','68d361184fc91671');
INSERT INTO "audit" VALUES(3,'2027-01-04 15:54:45.967542','admin','train_model','write','plain@1','791eac7c3f248913');
INSERT INTO "audit" VALUES(4,'2027-01-04 15:54:46.156012','admin','train_model','write','job_aa2800fe61673aff519e523c','c253bd7f893ce2ca');
INSERT INTO "audit" VALUES(5,'2027-01-04 15:54:46.165956','admin','recalibrate_model','write','job_c3b040925a1c84c779d2ada4','f3ee4139c8900602');
INSERT INTO "audit" VALUES(6,'2027-01-04 15:54:46.171933','admin','evaluate','write','job_5c1e625c03d9eda9a3fa98da','d811d9ea8a50d031');
INSERT INTO "audit" VALUES(7,'2027-01-04 15:54:46.177914','admin','evaluate','write','job_447522723afd52285d1f845f','c71e041ca3365001');
INSERT INTO "audit" VALUES(8,'2027-01-04 15:54:46.183220','admin','compare','write','job_c73894d1266cfbc8b6a9447e','1883fbb7681be24a');
INSERT INTO "audit" VALUES(9,'2027-01-04 15:54:46.186554','admin','simulate_dataset','write','job_81402bbece32001c37f0621b','48619e6d7aefb883');
INSERT INTO "audit" VALUES(10,'2027-01-04 15:54:46.189865','admin','simulate_study','write','job_2bb005023a1c766c8d3852a9','3343649fcf427772');
CREATE TABLE bindings (
	model VARCHAR NOT NULL, 
	document JSON NOT NULL, 
	PRIMARY KEY (model), 
	FOREIGN KEY(model) REFERENCES models (id) ON DELETE CASCADE
);
CREATE TABLE card_feedback (
	model VARCHAR NOT NULL, 
	card VARCHAR NOT NULL, 
	outcome VARCHAR NOT NULL, 
	reason VARCHAR, 
	decided_at DATETIME NOT NULL, 
	PRIMARY KEY (model, card), 
	FOREIGN KEY(model) REFERENCES models (id) ON DELETE CASCADE
);
CREATE TABLE dataset_columns (
	dataset VARCHAR NOT NULL, 
	position INTEGER NOT NULL, 
	levels JSON, 
	cells BLOB NOT NULL, 
	PRIMARY KEY (dataset, position), 
	FOREIGN KEY(dataset) REFERENCES datasets (id) ON DELETE CASCADE
);
INSERT INTO "dataset_columns" VALUES('ds_d6e70db27a78c168c65b5ab2',0,NULL,X'00013E2B201F474C3C42394D471E4920422749392D331F24403E3D31504F403F40312542382E364A4D303B2E3C2F324B293D2248452A4A212F2635462A213228233B2D40284D30233D4C344E37333D504D35443738453343424D24424C4E1F494F4E254F4A47');
INSERT INTO "dataset_columns" VALUES('ds_d6e70db27a78c168c65b5ab2',1,NULL,X'02023501EC003401EE0050012C011C014101E60067014701BF00D80018013301F10044018B0116012801B20058016C016F013A014E0171017B013601F2007101BF00FC003801FA00390120013C017201060179012C011E01BB00E1008A010D012A0154010E012B01FA006F01DF00FD00BA004C017201FA000801E100F60049013B018C0117012B014E013A0104011C012B01BF015601C70004015A0145019C015A013E011401FC002501DA00800192011901CB00EA002601BF00C30091014B018501F000B4015C013901');
INSERT INTO "dataset_columns" VALUES('ds_d6e70db27a78c168c65b5ab2',2,NULL,X'000101010001000000000001010001010001010101000101010000000100000101000100000000010001000000010001000100010000000101010001010101010000000100010100000101010100000001000000000001000001010000010001000101010101');
INSERT INTO "dataset_columns" VALUES('ds_d6e70db27a78c168c65b5ab2',3,'["north","south","west"]',X'000100010000020200020200010101010002020002020001010002020000000200010202000001020100010100010202000102000000000200000000020002010201020200010100010101020201020201010001000100020200020100020200010202010202');
INSERT INTO "dataset_columns" VALUES('ds_d6e70db27a78c168c65b5ab2',4,NULL,X'0302130259003A06B9FB6B01BC0198FE480261FA4708C2FA98039FFB7F047FFE9E0035004D04BEFE69F408FDB80048FE0203F7036CFF2EFA68053B04D5FE3C08A3FE8FFB64FF360457FC9F077FFCBA03200266FF390424FA4E05C0FFE2FDED0224040203D00739040405E4FD6B003302EEFF2E01AA014C039AFFA2FEC4FC84FC9404ABFF1303EFFA6EF8E7FB7B042C044C01DEFC7DFFD6FEA7FE36F6A6FC42FFEC05A100790576FE03FFC5F0CF012302E40619FE5E003EFD68FB37FDA7FE4B050200E9FC8E00DA005CFD');
INSERT INTO "dataset_columns" VALUES('ds_d6e70db27a78c168c65b5ab2',5,NULL,X'000101000000000000010101010001010000010000000001010101000101000101010100000001010100000000010001000000010000010000000001000000010101000100010100010101010100000101010001000000010000000000000001010100010100');
INSERT INTO "dataset_columns" VALUES('ds_0551bce271f05db932e3718c',0,NULL,X'0002E703E703E703E7032E0033004700320039001F00440039002E0045002D0035002500320028002B0044002C0036004F004E00420039002C0026004E00380024003D0045003D004C0020003800350021003E0049003C002B00480037003800440025004700400045002800460028002200490049004A0036002C001E003E00420048002C0029003E0046004E00260036004B0033003B001F0040004C0047004A003F002A0044002900480021004700260031002E004100270032001E002B00330023003E00310042003F00340049003E0047002F003900280050002A002B0022002B00440041002400310033003F0035003B0048004200300034003000230028002C002E002E003B004F004500460044003C004C00400037002200360029002500370045002D00440038002500');
INSERT INTO "dataset_columns" VALUES('ds_0551bce271f05db932e3718c',1,NULL,X'020254014A01010137010001E5006601E9000B010E015A011C01B5005D012501E1002F01FF00D60019013D012001DA00B7013C01F5004F0104011A0149012B01120113016A0121012B01020144011D01D5005901F800020116010A012D012B017301DA002D014F01CD00A9012701EA002D014E01F700710155010001EC005201150164012001EE00F4003F012E013C0131017B012B014101D5005F01AF013D0134013401FA00230117013F0148014C011A0150010B018801EC00FA00E8000E01DE000201E70066013E011C01F9003D012F011801008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080008000800080');
INSERT INTO "dataset_columns" VALUES('ds_0551bce271f05db932e3718c',2,NULL,X'0001000100010101010000010101000100000100010000010100010000000001010001010100010000010000000001000001010101010100000101000100010100000000010101000101000001000100010100010001010000010000000001010000000100000100010101000000010000000001000100010101000000000000000001010101010000010001010001010101010000000001');
INSERT INTO "dataset_columns" VALUES('ds_0551bce271f05db932e3718c',3,'["north","west","south"]',X'0001000102020100020101000101010001020100000102020101000201010202020000020101010000010101010201020202020201020000000202010100020101020100020102000100020102000001000200010102020201010200000202020102010002000002000201010202000100010002000002010100020001010202020100020102020001000201020202000001010001020100');
INSERT INTO "dataset_columns" VALUES('ds_0551bce271f05db932e3718c',4,NULL,X'0302B4FE6EFA35FA32FEDDFDEC047701D3F9A9FCC1026807820137014507E9FFCBFE7BFAFFFD830872FA0B0080FA800078030CFFDA02D102BF01B4060B03CFFE57FDB3FCDC01BCFEA90A320729FFB7FE9A06A5F83CFEB70370FC23FEA1FE95028A00920153021E00570427FD64FA0FF9ABF9D9FD0604AE00A9FDD2FBEFFD6CFECBFD67FA24FEF90381F70FFFB7F7B70015FDDAF7650019076D008A04B8FF92F7EA015EFE4AFA11031F01F3FD640398FC830254FC1602B3FBD105FE009905CAFC24FE480348F5D5FB0904D101D303CAFE340225FDA4FA61F9D8FDDBFD8BFD23F231F8EBFD1F01BDFD93FCFCF6E507B3FB930619061201C3FD84007FFB050103001402B603C5067CFE1304E8FC81FC96FD2AFCD4039B03F804E7FF1201BEFD81FBBF010C01ADFB490232F94DFF8AFD');
INSERT INTO "dataset_columns" VALUES('ds_0551bce271f05db932e3718c',5,NULL,X'0001010000010000010000000100000000000000000001000000000100000001010101010101000000000100000000010001000101000101000001010101000000010000000001000100010001000101010100010100000001000000000000000000000100000100010101000101010101000001000001000100010000000000000000010000010000000001000100010000000100010101');
CREATE TABLE datasets (
	id VARCHAR NOT NULL, 
	name VARCHAR, 
	created_at DATETIME NOT NULL, 
	n_rows INTEGER NOT NULL, 
	sha256 VARCHAR NOT NULL, 
	description JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "datasets" VALUES('ds_d6e70db27a78c168c65b5ab2','study','2027-01-04 15:54:45.702079',100,'f0fa05a7f923fa875da1f2bb54204324a24c6c9903e3d1eeb5c4cbdf5f967478','{"read_as":{"format":"delimited","encoding":"utf-8","delimiter":",","header":true,"skipped_rows":0,"decimal":"."},"columns":[{"name":"age","type":"number","n_missing":0,"min":30.0,"quartiles":[45.75,59.5,71.0],"max":80.0},{"name":"ldl","type":"number","n_missing":0,"min":1.78,"quartiles":[2.515,2.995,3.405],"max":4.47},{"name":"smoker","type":"number","n_missing":0,"min":0.0,"quartiles":[0.0,0.5,1.0],"max":1.0},{"name":"ward","type":"text","n_missing":0,"n_levels":3,"levels":[{"level":"north","count":35},{"level":"south","count":29},{"level":"west","count":36}]},{"name":"noise","type":"number","n_missing":0,"min":-3.899,"quartiles":[-0.5755,0.0275,0.863],"max":2.119},{"name":"y","type":"number","n_missing":0,"min":0.0,"quartiles":[0.0,0.0,1.0],"max":1.0}]}');
INSERT INTO "datasets" VALUES('ds_0551bce271f05db932e3718c','doubtful','2027-01-04 15:54:45.735044',150,'7d086019fb8b170ba58a7fe6901d6b9d8abadf4aca063593c066979fdd30e38a','{"read_as":{"format":"delimited","encoding":"utf-8","delimiter":",","header":true,"skipped_rows":0,"decimal":"."},"columns":[{"name":"age","type":"number","n_missing":0,"min":30.0,"quartiles":[44.0,56.0,68.0],"max":999.0},{"name":"ldl","type":"number","n_missing":45,"min":1.81,"quartiles":[2.56,2.91,3.24],"max":4.39},{"name":"smoker","type":"number","n_missing":0,"min":0.0,"quartiles":[0.0,0.0,1.0],"max":1.0},{"name":"ward","type":"text","n_missing":0,"n_levels":3,"levels":[{"level":"north","count":42},{"level":"west","count":54},{"level":"south","count":54}]},{"name":"noise","type":"number","n_missing":0,"min":-3.549,"quartiles":[-0.83925,-0.27449999999999997,0.5925],"max":2.729},{"name":"y","type":"number","n_missing":0,"min":0.0,"quartiles":[0.0,0.0,1.0],"max":1.0}]}');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE evaluation_rows (
	evaluation VARCHAR NOT NULL, 
	dataset VARCHAR NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (evaluation), 
	FOREIGN KEY(evaluation) REFERENCES evaluations (id) ON DELETE CASCADE, 
	FOREIGN KEY(dataset) REFERENCES datasets (id) ON DELETE CASCADE
);
CREATE TABLE evaluations (
	id VARCHAR NOT NULL, 
	model VARCHAR NOT NULL, 
	dataset VARCHAR NOT NULL, 
	method VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	findings JSON NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(model) REFERENCES models (id) ON DELETE CASCADE
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE job_contents (
	job VARCHAR NOT NULL, 
	dataset VARCHAR, 
	model VARCHAR, 
	operation VARCHAR NOT NULL, 
	caller JSON NOT NULL, 
	request BLOB NOT NULL, 
	discloses VARCHAR, 
	made VARCHAR, 
	answer BLOB, 
	PRIMARY KEY (job), 
	FOREIGN KEY(job) REFERENCES jobs (id) ON DELETE CASCADE, 
	FOREIGN KEY(dataset) REFERENCES datasets (id) ON DELETE CASCADE, 
	FOREIGN KEY(model) REFERENCES models (id) ON DELETE CASCADE
);
INSERT INTO "job_contents" VALUES('job_aa2800fe61673aff519e523c','ds_0551bce271f05db932e3718c',NULL,'service.operations.models:train_model','{"key":"admin","scopes":["admin"],"action":"train_model","request_id":"c253bd7f893ce2ca","resource":null,"disclosed":null}',X'7B227468726573686F6C64223A302E352C22756E697473223A7B7D2C2272616E676573223A7B7D2C226F7574636F6D65223A2279222C226576656E74223A6E756C6C2C22707265646963746F7273223A6E756C6C2C2263617465676F726963616C223A5B5D2C227265666572656E6365223A7B7D2C227265636F6465223A7B7D2C2273706C696E6573223A7B7D2C22696E746572616374696F6E73223A5B5D2C226D697373696E67223A2264726F70222C2270617469656E745F6964223A6E756C6C2C22696E646570656E64656E745F726F7773223A66616C73652C22657374696D61746F72223A226175746F222C2270656E616C7479223A6E756C6C2C2273656C656374223A6E756C6C2C22736F6C766572223A2269776C73222C227374617274223A6E756C6C2C2273746570223A6E756C6C2C22746F6C6572616E6365223A6E756C6C2C2264617461736574223A2264735F303535316263653237316630356462393332653337313863222C226E616D65223A22717565756564227D',NULL,NULL,NULL);
INSERT INTO "job_contents" VALUES('job_c3b040925a1c84c779d2ada4','ds_0551bce271f05db932e3718c','plain@1','service.operations.models:recalibrate_model','{"key":"admin","scopes":["admin"],"action":"recalibrate_model","request_id":"f3ee4139c8900602","resource":"plain","disclosed":null}',X'7B226D6F64656C223A22706C61696E4031222C226578747261706F6C617465223A747275652C2270617469656E745F6964223A6E756C6C2C226D6574686F64223A22696E74657263657074222C2273656564223A312C2264617461736574223A2264735F303535316263653237316630356462393332653337313863227D',NULL,NULL,NULL);
INSERT INTO "job_contents" VALUES('job_5c1e625c03d9eda9a3fa98da','ds_d6e70db27a78c168c65b5ab2','plain@1','service.operations.evaluations:evaluate_model','{"key":"admin","scopes":["admin"],"action":"evaluate","request_id":"d811d9ea8a50d031","resource":null,"disclosed":null}',X'7B226D6F64656C223A22706C61696E4031222C226578747261706F6C617465223A66616C73652C2270617469656E745F6964223A6E756C6C2C226D6574686F64223A226C6F6F6376222C227468726573686F6C64223A6E756C6C2C226B223A31302C2272657065617473223A6E756C6C2C227265706C696361746573223A3230302C2273656564223A312C22726F7773223A66616C73652C22696E636C756465223A5B5D2C2273756267726F757073223A5B5D2C2264617461736574223A6E756C6C7D',NULL,NULL,NULL);
INSERT INTO "job_contents" VALUES('job_447522723afd52285d1f845f','ds_0551bce271f05db932e3718c','plain@1','service.operations.evaluations:evaluate_model','{"key":"admin","scopes":["admin"],"action":"evaluate","request_id":"c71e041ca3365001","resource":null,"disclosed":null}',X'7B226D6F64656C223A22706C61696E4031222C226578747261706F6C617465223A747275652C2270617469656E745F6964223A6E756C6C2C226D6574686F64223A2265787465726E616C222C227468726573686F6C64223A6E756C6C2C226B223A31302C2272657065617473223A6E756C6C2C227265706C696361746573223A3230302C2273656564223A312C22726F7773223A66616C73652C22696E636C756465223A5B5D2C2273756267726F757073223A5B5D2C2264617461736574223A2264735F303535316263653237316630356462393332653337313863227D',NULL,NULL,NULL);
INSERT INTO "job_contents" VALUES('job_c73894d1266cfbc8b6a9447e','ds_d6e70db27a78c168c65b5ab2','plain@1','service.operations.understanding:compare_model','{"key":"admin","scopes":["admin"],"action":"compare","request_id":"1883fbb7681be24a","resource":null,"disclosed":null}',X'7B226D6F64656C223A22706C61696E4031222C227468726573686F6C64223A6E756C6C2C2273656564223A317D',NULL,NULL,NULL);
INSERT INTO "job_contents" VALUES('job_81402bbece32001c37f0621b',NULL,NULL,'service.operations.simulating:simulate_dataset','{"key":"admin","scopes":["admin"],"action":"simulate_dataset","request_id":"48619e6d7aefb883","resource":null,"disclosed":null}',X'7B22636F656666696369656E7473223A5B2D312E302C312E305D2C226665617475726573223A5B7B22646973747269627574696F6E223A226265726E6F756C6C69222C2270223A302E357D5D2C2273656564223A312C226E223A35302C226E616D65223A6E756C6C7D',NULL,NULL,NULL);
INSERT INTO "job_contents" VALUES('job_2bb005023a1c766c8d3852a9',NULL,NULL,'service.operations.simulating:simulate_study','{"key":"admin","scopes":["admin"],"action":"simulate_study","request_id":"3343649fcf427772","resource":null,"disclosed":null}',X'7B22636F656666696369656E7473223A5B2D312E302C312E305D2C226665617475726573223A5B7B22646973747269627574696F6E223A226265726E6F756C6C69222C2270223A302E357D5D2C2273656564223A312C2273697A6573223A5B38305D2C227265706C696361746573223A32307D',NULL,NULL,NULL);
CREATE TABLE jobs (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	"key" VARCHAR NOT NULL, 
	action VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	progress DOUBLE NOT NULL, 
	beats INTEGER NOT NULL, 
	ended_at DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "jobs" VALUES('job_aa2800fe61673aff519e523c','2027-01-04 15:54:46.150745','admin','train_model','queued',0.0,0,NULL);
INSERT INTO "jobs" VALUES('job_c3b040925a1c84c779d2ada4','2027-01-04 15:54:46.165019','admin','recalibrate_model','queued',0.0,0,NULL);
INSERT INTO "jobs" VALUES('job_5c1e625c03d9eda9a3fa98da','2027-01-04 15:54:46.171080','admin','evaluate','queued',0.0,0,NULL);
INSERT INTO "jobs" VALUES('job_447522723afd52285d1f845f','2027-01-04 15:54:46.176831','admin','evaluate','queued',0.0,0,NULL);
INSERT INTO "jobs" VALUES('job_c73894d1266cfbc8b6a9447e','2027-01-04 15:54:46.182442','admin','compare','queued',0.0,0,NULL);
INSERT INTO "jobs" VALUES('job_81402bbece32001c37f0621b','2027-01-04 15:54:46.186010','admin','simulate_dataset','queued',0.0,0,NULL);
INSERT INTO "jobs" VALUES('job_2bb005023a1c766c8d3852a9','2027-01-04 15:54:46.189187','admin','simulate_study','queued',0.0,0,NULL);
CREATE TABLE model_names (
	name VARCHAR NOT NULL, 
	last_version INTEGER NOT NULL, 
	live INTEGER, 
	PRIMARY KEY (name)
);
INSERT INTO "model_names" VALUES('plain',1,1);
CREATE TABLE models (
	id VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	version INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	dataset VARCHAR, 
	dataset_sha256 VARCHAR, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(name) REFERENCES model_names (name)
);
INSERT INTO "models" VALUES('plain@1','plain',1,'2027-01-04 15:54:45.965485','ds_d6e70db27a78c168c65b5ab2','f0fa05a7f923fa875da1f2bb54204324a24c6c9903e3d1eeb5c4cbdf5f967478','{"format":1,"summary":{"origin":"trained","outcome":"y","event":1,"threshold":0.5,"predictors":["age","ldl","smoker","ward","noise"],"coefficients":[{"term":"(Intercept)","estimate":-8.819082987388878,"std_error":1.949265113880968,"z":-4.524311713469374,"p_value":6.059236698166711e-6,"lower":-12.639572406915942,"upper":-4.998593567861814,"odds_ratio":0.00014788390948232625,"odds_ratio_lower":3.241182236470242e-6,"odds_ratio_upper":0.006747430131418239,"interval_method":"wald"},{"term":"age","estimate":0.05593100487781009,"std_error":0.020963944254700814,"z":2.667961915862684,"p_value":0.007631290784519224,"lower":0.014842429164691105,"upper":0.09701958059092908,"odds_ratio":1.0575247171723916,"odds_ratio_lower":1.0149531250034345,"odds_ratio_upper":1.101881948909475,"interval_method":"wald"},{"term":"ldl","estimate":1.1556626991398833,"std_error":0.5246462010433615,"z":2.2027467212030167,"p_value":0.027612605256018663,"lower":0.12737504046913428,"upper":2.183950357810632,"odds_ratio":3.176127537238521,"odds_ratio_lower":1.1358429249737227,"odds_ratio_upper":8.881321449476129,"interval_method":"wald"},{"term":"smoker","estimate":1.6344200917028928,"std_error":0.5553771179645832,"z":2.9429013886868867,"p_value":0.0032515197145671867,"lower":0.5459009426546566,"upper":2.722939240751129,"odds_ratio":5.126484244110355,"odds_ratio_lower":1.7261628557712434,"odds_ratio_upper":15.225006503438827,"interval_method":"wald"},{"term":"ward[south]","estimate":2.5444885767082375,"std_error":0.7322701397012424,"z":3.4747949407664755,"p_value":0.0005112439989451943,"lower":1.1092654759396883,"upper":3.9797116774767867,"odds_ratio":12.736712568645762,"odds_ratio_lower":3.032130403543983,"odds_ratio_upper":53.50160628536627,"interval_method":"wald"},{"term":"ward[west]","estimate":1.1194018595980473,"std_error":0.6648310796957256,"z":1.6837387628002678,"p_value":0.09223216651930405,"lower":-0.18364311240845343,"upper":2.4224468316045478,"odds_ratio":3.06302153831804,"odds_ratio_lower":0.8322327643796371,"odds_ratio_upper":11.273409730742594,"interval_method":"wald"},{"term":"noise","estimate":0.24920792550475784,"std_error":0.27545219691487277,"z":0.9047229548209935,"p_value":0.3656121770597749,"lower":-0.29066845991082774,"upper":0.7890843109203434,"odds_ratio":1.2830087755848365,"odds_ratio_lower":0.747763550520204,"odds_ratio_upper":2.2013797236874337,"interval_method":"wald"}],"estimator":"ml","solver":"iwls","penalty":null,"interval_method":"wald","excluded":[],"n_rows":100,"n_events":47,"n_dropped":0,"n_missing":{},"fit":{"log_likelihood":-45.547503491498084,"deviance":91.09500698299617,"null_deviance":138.26921980034786,"df_residual":93,"aic":105.09500698299617,"bic":123.3311982849128,"chi2":47.17421281735169,"chi2_p_value":1.7272392572141503e-8,"iterations":5},"sample_size":{"sufficient":false,"n_patients":100,"required":383,"for_shrinkage":133,"for_optimism":129,"for_overall_risk":383,"n_parameters":6,"events_per_parameter":7.833333333333333,"r2":0.3282519907272675},"selection":null,"recalibration":null,"recipe":{"threshold":0.5,"units":{},"ranges":{},"outcome":"y","event":null,"predictors":null,"categorical":[],"reference":{},"recode":{},"splines":{},"interactions":[],"missing":"drop","patient_id":null,"independent_rows":false,"estimator":"auto","penalty":null,"select":null,"solver":"iwls","start":null,"step":null,"tolerance":null},"warnings":[{"code":"small_sample","column":null,"detail":"Riley''s criteria ask for 383 patients, and there are 100: risks are uncertain."}]},"outcome":{"column":"y","event":1,"other":0},"design":{"predictors":[{"name":"age","recode":{},"typical":59.5,"shares":[0.11,0.09,0.11,0.1,0.09,0.13,0.07,0.1,0.12,0.08],"type":"number","unit":null,"knots":null,"binary":false,"range":[30.0,80.0],"fences":[11.25,213.33333333333331],"cuts":[35.0,41.0,48.0,53.0,59.0,64.0,68.0,73.0,77.0]},{"name":"ldl","recode":{},"typical":2.995,"shares":[0.1,0.1,0.1,0.11,0.09,0.11,0.09,0.1,0.1,0.1],"type":"number","unit":null,"knots":null,"binary":false,"range":[1.78,4.47],"fences":[0.7088143176733781,11.225224719101123],"cuts":[2.16,2.41,2.6,2.84,2.99,3.14,3.31,3.48,3.79]},{"name":"smoker","recode":{},"typical":0.0,"shares":[0.5,0.5],"type":"number","unit":null,"knots":null,"binary":true,"range":[0.0,1.0],"fences":[0.0,1.0],"cuts":[0.0]},{"name":"ward","recode":{},"typical":2.0,"shares":[0.35,0.29,0.36],"type":"category","levels":["north","south","west"]},{"name":"noise","recode":{},"typical":0.0275,"shares":[0.1,0.1,0.1,0.1,0.1,0.1,0.1,0.1,0.1,0.1],"type":"number","unit":null,"knots":null,"binary":false,"range":[-3.899,2.119],"fences":[-9.917,8.137],"cuts":[-1.176,-0.802,-0.394,-0.253,0.002,0.302,0.584,1.068,1.355]}],"interactions":[],"imputer":null},"candidates":null,"centre":[0.0,57.42,2.9896000000000003,0.5,0.29,0.36,0.04399000000000001],"weights":[-0.18349642276134115,0.05593100487781009,1.1556626991398833,1.6344200917028928,2.5444885767082375,1.119401859598047,0.24920792550475784],"covariance":[[0.07211946786200689,-0.0006509576009221481,0.007729112658785212,0.0023969966529709366,-0.016218482541182494,-0.03202834936755813,-0.013837125324870846],[-0.000650957600922148,0.0004394869587142033,-0.0034985445998931097,0.001042346611469313,0.0032997512384660213,0.001568241742753982,0.000206253197590246],[0.007729112658785211,-0.0034985445998931075,0.2752536362692312,0.07847020871557739,0.07982821486288048,0.038043896853378646,-0.015169792469061557],[0.0023969966529709375,0.001042346611469313,0.0784702087155774,0.30844374315864664,0.08115554786648778,0.03503184175552925,0.007794591368055943],[-0.01621848254118249,0.003299751238466021,0.07982821486288046,0.08115554786648774,0.5362195574980771,0.26549656674148797,0.0006432367215987683],[-0.032028349367558114,0.0015682417427539817,0.03804389685337865,0.03503184175552925,0.265496566741488,0.4420003645293842,0.04928552846651078],[-0.013837125324870842,0.00020625319759024597,-0.015169792469061557,0.007794591368055944,0.0006432367215987731,0.04928552846651079,0.07587391278522984]],"trace":{"iteration":[0,1,2,3,4,5],"log_likelihood":[-69.13462760841401,-47.527859325376994,-45.657248979801054,-45.54813229665498,-45.54750351684229,-45.547503491498084]}}');
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE predictions (
	id VARCHAR NOT NULL, 
	model VARCHAR NOT NULL, 
	subject VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	inputs BLOB NOT NULL, 
	logit DOUBLE NOT NULL, 
	threshold DOUBLE NOT NULL, 
	result BLOB NOT NULL, 
	had_event BOOLEAN, 
	outcome_at DATETIME, 
	position INTEGER NOT NULL, 
	retry_key VARCHAR, 
	retry_body VARCHAR, 
	PRIMARY KEY (id), 
	FOREIGN KEY(model) REFERENCES models (id) ON DELETE CASCADE
);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
CREATE TABLE revision (
	value BIGINT NOT NULL
);
INSERT INTO "revision" VALUES(0);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE used_tokens (
	digest VARCHAR NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('job_aa2800fe61673aff519e523c','{"namedArgs":{},"positionalArgs":["job_aa2800fe61673aff519e523c"]}',1799078086000);
INSERT INTO "workflow_input" VALUES('job_c3b040925a1c84c779d2ada4','{"namedArgs":{},"positionalArgs":["job_c3b040925a1c84c779d2ada4"]}',1799078086000);
INSERT INTO "workflow_input" VALUES('job_5c1e625c03d9eda9a3fa98da','{"namedArgs":{},"positionalArgs":["job_5c1e625c03d9eda9a3fa98da"]}',1799078086000);
INSERT INTO "workflow_input" VALUES('job_447522723afd52285d1f845f','{"namedArgs":{},"positionalArgs":["job_447522723afd52285d1f845f"]}',1799078086000);
INSERT INTO "workflow_input" VALUES('job_c73894d1266cfbc8b6a9447e','{"namedArgs":{},"positionalArgs":["job_c73894d1266cfbc8b6a9447e"]}',1799078086000);
INSERT INTO "workflow_input" VALUES('job_81402bbece32001c37f0621b','{"namedArgs":{},"positionalArgs":["job_81402bbece32001c37f0621b"]}',1799078086000);
INSERT INTO "workflow_input" VALUES('job_2bb005023a1c766c8d3852a9','{"namedArgs":{},"positionalArgs":["job_2bb005023a1c766c8d3852a9"]}',1799078086000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('job_aa2800fe61673aff519e523c','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','7163e2da-fc92-4eeb-8fb1-fdf99bb581cb',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job_c3b040925a1c84c779d2ada4','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','ca95dfb7-d7f7-4064-a6e5-47814d0f9831',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job_5c1e625c03d9eda9a3fa98da','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','bae61210-efe4-462e-9a53-dab7a34e2348',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job_447522723afd52285d1f845f','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','f013d7ca-556c-4506-ab6c-df99c3f80ffb',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job_c73894d1266cfbc8b6a9447e','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','42458dd3-1335-4b17-8e63-02f1ed629a48',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job_81402bbece32001c37f0621b','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','56ef4fa4-f83b-4756-9ae9-9a004bb11d8b',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job_2bb005023a1c766c8d3852a9','ENQUEUED','job',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799078086000,1799078086000,'1',NULL,NULL,NULL,0,'jobs',NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'clinlogit','81275ded-e146-4a1c-aa89-9ae302bf9a46',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_audit_resource ON audit (resource);
CREATE INDEX ix_audit_created_at ON audit (created_at);
CREATE INDEX ix_api_keys_created_at ON api_keys (created_at);
CREATE INDEX ix_datasets_name ON datasets (name);
CREATE INDEX ix_datasets_created_at ON datasets (created_at);
CREATE INDEX ix_models_name ON models (name);
CREATE INDEX ix_models_created_at ON models (created_at);
CREATE INDEX ix_evaluations_created_at ON evaluations (created_at);
CREATE INDEX ix_evaluations_model ON evaluations (model);
CREATE INDEX ix_evaluation_rows_dataset ON evaluation_rows (dataset);
CREATE INDEX ix_jobs_status ON jobs (status);
CREATE INDEX ix_jobs_created_at ON jobs (created_at);
CREATE INDEX ix_job_contents_made ON job_contents (made);
CREATE INDEX ix_job_contents_model ON job_contents (model);
CREATE INDEX ix_job_contents_dataset ON job_contents (dataset);
CREATE INDEX ix_predictions_model ON predictions (model);
CREATE INDEX ix_predictions_created_at ON predictions (created_at);
CREATE INDEX ix_predictions_subject ON predictions (subject);
CREATE UNIQUE INDEX ix_predictions_retry ON predictions (retry_key, position);
CREATE INDEX ix_used_tokens_expires ON used_tokens (expires);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
